"""Runs as traces: JSON lines for HALO, and OTLP for a collector."""
