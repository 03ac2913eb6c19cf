"""The only ways out of a sandbox: an allowlisting proxy, and forwarded loopback ports."""
