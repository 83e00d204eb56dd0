"""What people look at: request and answer → `View` → page, terminal or matplotlib. Nothing here solves."""
