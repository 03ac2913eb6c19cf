"""How Claude Code and Codex say that a subscription has run out."""

from orchestrata.models.trouble import UsedUp


def in_claude_event(event: object) -> UsedUp | None:
    """For a `rate_limit_event`. Extra usage, if the user has it, carries on past a rejection."""
    match event:
        case {"rate_limit_info": {"status": "rejected", **info}} if not info.get("isUsingOverage"):
            until, limit = info.get("resetsAt"), str(info.get("rateLimitType"))
            one_model = limit.endswith(("_opus", "_sonnet"))
            return UsedUp(until if isinstance(until, int | float) else None, one_model)
    return None


def codex_reset(update: object) -> float | None:
    """For `account/rateLimits/updated`: when the last of the windows that are full starts again."""
    resets = []
    match update:
        case {"rateLimits": dict(limits)}:
            for window in limits.values():
                match window:
                    case {"usedPercent": int(used), "resetsAt": int(at)} if used >= 100:
                        resets.append(at)
                    case {"remainingPercent": 0, "resetsAt": int(at)}:
                        resets.append(at)
    return max(resets, default=None)
