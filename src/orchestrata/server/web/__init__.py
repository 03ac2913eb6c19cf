"""The web page: its files, and how a browser is signed in."""
