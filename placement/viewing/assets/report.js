// A saved report has its view inside it.
"use strict";

showView(DATA.view);
