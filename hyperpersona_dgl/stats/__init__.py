"""Statistics on arrays: metrics, intervals, tests and regression."""
