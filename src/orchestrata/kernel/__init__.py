"""The governed run and what surrounds it. Start reading at `run.py`."""
