"""Regression gates on a git repository: `gate`, `bisect`, and the nightly job of scripts/ci.sh."""
