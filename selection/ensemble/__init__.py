"""The ensemble weights, and the weighted combination of leaderboard rows."""
