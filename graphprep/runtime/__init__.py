"""What every layer needs: errors, the budget, threads, progress, scratch files and publishing."""
