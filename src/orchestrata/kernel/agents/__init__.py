"""Who does the work, on which model, with which key or login, and within what budget."""
