"""Cedar policies and a second factor, as a user sets them up."""

import time

import pyotp

ASK_FIRST = """@layer("tool")
forbid (principal, action == Action::"memory_upsert", resource) unless { context.approved };
"""


def own_policy(user, text):
    (user.state / "policy").mkdir(exist_ok=True)
    user.save(user.state / "policy/own.cedar", text)


def enrol(user):
    secret = user.json("totp", "enrol")["secret"]
    user.run("totp", "confirm", pyotp.TOTP(secret).now())
    return secret


def code_for(secret, steps_ahead):
    """Enrolling uses up the current code. The next one is good too, and later ones are not."""
    return {"ORCHESTRATA_TOTP": pyotp.TOTP(secret).at(time.time() + 30 * steps_ahead)}
