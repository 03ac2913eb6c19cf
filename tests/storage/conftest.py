from e2e.conftest import newcomer, user

__all__ = ["newcomer", "user"]
