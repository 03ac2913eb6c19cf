"""Where a judged commit goes: the user's checkout, a parent, or a pull request."""
