"""The OpenEnv server: WebSocket and HTTP over the one engine."""
