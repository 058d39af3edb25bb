"""What lies below HTTP: names, TCP, TLS and the addresses of proxies."""
