"""The placement problem as linear rows, and the back ends that solve or write them."""
