"""Rank backtested trials: the leaderboard, tests, the recommendation and the holdout scores."""
