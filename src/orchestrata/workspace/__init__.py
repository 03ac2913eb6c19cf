"""Git: the user's repository, the private clones that agents work in, and the way back."""
