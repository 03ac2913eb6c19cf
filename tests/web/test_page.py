"""The page in real Chromium, on a real daemon."""

import re

import pytest
from playwright.sync_api import expect

from support.browser import PHONE, Tunnel, chromium, invitation, new_page
from support.caller import CALL, provide
from support.model import ScriptedModel
from support.policies import code_for, enrol, own_policy
from support.team import release, until

MARKUP = "<img src=x onerror=alert(1)><script>alert(2)</script>"
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser, user):
    page = new_page(browser, reduced_motion="reduce")
    page.set_default_timeout(60_000)
    page.goto(invitation(user))
    page.wait_for_selector("nav")
    yield page
    page.close()
    assert page.faults == []


@pytest.fixture
def tunnel(user):
    with Tunnel(invitation(user)) as tunnel:
        yield tunnel


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def confirm(page, name):
    button(page.get_by_role("dialog", name=name), name).click()
    expect(page.get_by_role("dialog")).to_have_count(0)


def test_a_task_from_its_start_to_its_landing_with_markup_all_the_way(user, page):
    assert "ticket" not in page.url
    script = f"""
        echo '{MARKUP}'; printf 'wipe\\033[2J turn\\342\\200\\256ed\\n'; {until(user, "ask")}
        {CALL}; call
        answer=$(tool ask_human question='Which {MARKUP}?')
        tool memory_upsert key=note value='Walnuts {MARKUP}'
        printf 'def f():\\n    return "%s\\342\\200\\213"\\n' "$answer" > '<img src=x>.py'
    """
    with ScriptedModel() as model:
        provide(user, local=model)
        user.agent_with_tools(script, "asker", provider="local", model="m")
        page.keyboard.press("c")
        page.get_by_label("What should be done?").fill(f"Do {MARKUP}")
        page.get_by_label("Agent", exact=False).first.select_option("asker")
        page.get_by_label("Checks").fill(f"echo '{MARKUP}' checked")
        page.get_by_text("Paths, criteria").click()
        page.get_by_label("Timeout").fill("soon")
        button(page, "Start").click()
        expect(page.get_by_role("alert")).to_contain_text("soon")
        page.get_by_label("Timeout").fill("5m")
        page.get_by_label("Checks").press("Control+Enter")

        expect(page.locator(".intro h1")).to_have_text(f"Do {MARKUP}")
        expect(page.locator(".timeline .said p").first).to_have_text(MARKUP)
        expect(page.locator(".timeline")).to_contain_text("turn\\u202eed")
        assert "\x1b" not in page.locator(".timeline").text_content()
        release(user, "ask")
        expect(page).to_have_title("(1) Orchestrata")
        page.keyboard.type("gi")
        expect(page.locator(".split .need")).to_contain_text(f"Which {MARKUP}?")
    page.keyboard.type("aThis one")
    page.keyboard.press("Control+Enter")
    expect(page.locator(".command")).to_contain_text(f"Walnuts {MARKUP}")
    button(page, "Allow").click()

    expect(page.locator(".letter")).to_contain_text("Review")
    page.get_by_role("tab", name="Review").click()
    expect(page.locator(".verdict h2")).to_contain_text("Verified: 1 check")
    expect(page.locator(".verdict .output")).to_have_text(f"{MARKUP} checked")
    expect(page.locator(".path")).to_have_text("<img src=x>.py")
    expect(page.locator(".added .keyword")).to_have_text(["def", "return"])
    expect(page.locator(".added .unseen")).to_have_text("\\u200b")
    assert page.locator("main img, main script").count() == 0
    with pytest.raises(Exception, match="TrustedHTML"):
        page.evaluate("document.body.innerHTML = '<b>'")
    page.faults.clear()

    button(page, "Approve and land").click()
    confirm(page, "Approve and land")
    expect(page.get_by_text("Nothing needs you")).to_be_visible()
    assert "This one" in (user.repo / "<img src=x>.py").read_text()

    page.set_viewport_size(PHONE["viewport"])
    for screen, selector, text in (
        ("Tasks", ".row", "Landed"),
        ("Spending", ".figures tbody", "asker"),
        ("Graph", ".picture", "<img src=x>.py"),
        ("Memory", "main", "passed the gate"),
    ):
        page.get_by_role("link", name=screen, exact=True).click()
        expect(page.locator(selector).first).to_contain_text(text)
        assert page.locator("main img, main script").count() == 0
        assert page.locator("main").evaluate("main => main.scrollWidth") <= 390
    page.keyboard.type("/walnut")
    expect(page.locator(".entry .text")).to_have_text([f"Walnuts {MARKUP}"])


def test_work_from_a_linked_worktree_is_sent_back_and_rejected(user, page):
    linked = user.home / "linked"
    user.git("worktree", "add", "-b", "feature", str(linked))
    with page.expect_event("load"):
        page.goto(user.json("web", cwd=linked)["url"])
    button(page, "New task").click()
    page.get_by_label("What should be done?").fill("echo two > a.txt")
    button(page, "Start").click()
    expect(page.locator(".intro")).to_contain_text("feature")
    expect(page.locator(".need")).to_contain_text("Look at this before you approve")
    button(page, "Approve and land").click()
    expect(page.get_by_role("dialog")).to_contain_text("Land the unverified commit")
    page.keyboard.press("Escape")

    button(page, "Send back").click()
    page.get_by_label("What should change?").fill("Once more")
    confirm(page, "Send back")
    button(page, "Reject").click()
    confirm(page, "Reject")
    page.get_by_role("tab", name="Activity").click()
    expect(page.locator(".timeline")).to_contain_text("Once more")
    expect(page.locator(".intro")).to_contain_text("Rejected")


def test_a_card_is_dragged_through_both_gates_and_past_neither(user, page):
    def lane(name):
        return page.get_by_role("region", name=name, exact=True)

    user.agent("echo built > built.txt", "builder")
    page.set_viewport_size({"width": 1700, "height": 800})
    page.keyboard.type("gb")
    button(page, "New card").click()
    page.get_by_label("What should be done?").fill("Build it")
    page.get_by_label("Checks").fill("test -s built.txt")
    button(page, "Add").click()
    card = page.locator(".card")
    card.drag_to(lane("Done"))
    card.drag_to(lane("Brainstorming"))
    lane("Brainstorming").get_by_role("link").press("m")
    button(page, "Move to Spec review").press("Enter")

    lane("Spec review").get_by_role("link").click()
    button(page, "Assign").click()
    page.get_by_role("dialog").locator("[name=agent]").select_option("builder")
    button(page.get_by_role("dialog"), "Assign").click()
    expect(page.get_by_text("builder, coder")).to_be_visible()
    page.go_back()

    card.drag_to(lane("Ready for build"))
    assert user.json("board", "list")[0]["column"] == "spec_review"
    confirm(page, "Approve the spec")
    lane("Ready for build").locator(".card").drag_to(lane("In dev"))
    confirm(page, "Start the build")

    rule = 'forbid (principal, action == Action::"task.approve", resource)'
    own_policy(user, f'@layer("user") {rule} unless {{ context.mfa }};')
    secret = enrol(user)
    expect(lane("Human review").locator(".card")).to_contain_text("Verified")
    card.drag_to(lane("Done"))
    button(page.get_by_role("dialog"), "Approve and land").click()
    page.get_by_label("Code").fill(code_for(secret, 1)["ORCHESTRATA_TOTP"])
    assert not (user.repo / "built.txt").exists()
    button(page, "Confirm").click()
    expect(lane("Done").locator(".card")).to_contain_text("Build it")
    assert (user.repo / "built.txt").read_text() == "built\n"


def test_it_reconnects_without_losing_or_doubling_an_event(user, page, tunnel):
    counting = f"until [ -e {user.bin}/enough ]; do echo n$((++n)); sleep 0.02; done"
    user.agent_with_tools(f"{counting}; seq -f n%g $((n + 1)) $((n + 300))", "counter")
    task = user.intent("--detach", "--read-only", "--agent", "counter", check=None)
    page.goto(tunnel.url)
    page.wait_for_selector("nav")
    page.goto(f"{page.url.partition('#')[0]}#/task/{task['id']}")
    lines, offline = page.locator(".timeline .said p"), page.locator(".offline")
    expect(lines.first).to_be_visible()
    tunnel.cut()
    expect(offline).to_be_visible()
    tunnel.mend()
    expect(offline).to_be_hidden()

    tunnel.cut()
    release(user, "enough")
    user.settle(task)
    tunnel.mend()
    expect(page.locator(".timeline li").last).to_contain_text("Resolved")
    said = user.said(task).split("\n")
    assert len(said) > 300 and said == [f"n{n + 1}" for n in range(len(said))]
    shown = lines.all_text_contents()
    assert len(shown) > 300 and shown == said[-len(shown) :]

    page.reload()
    page.get_by_role("tab", name="Activity").click()
    expect(lines.last).to_have_text(said[-1])
    while (count := lines.count()) < len(said):
        button(page, "Show earlier").click()
        expect(lines).not_to_have_count(count)
    assert lines.all_text_contents() == said

    before = len(user.json("token", "list"))
    button(page, "Sign out").click()
    expect(page.locator("main")).to_have_text(re.compile("signed out.*orchestrata web"))
    assert len(user.json("token", "list")) == before - 1
