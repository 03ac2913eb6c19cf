"""The cases, as many to a task as go together."""

import inspect

import pytest
from real_use import machines, repositories
from real_use.journey import Journey

CASES = {
    name: case
    for module in (repositories, machines)
    for name, case in vars(module).items()
    if inspect.isfunction(case) and not name.startswith("_")
}
TOGETHER = {
    "odd names": """odd_file_names files_that_change_their_kind tracked_files_that_are_ignored
        committed_links_that_dangle_or_lead_out a_path_that_is_not_utf8 the_c_locale
        a_path_with_spaces_and_symbols a_path_through_a_symlink a_command_given_in_a_subfolder
        a_terminal_that_is_not_utf8 a_path_with_odd_entries odd_variables low_limits""",
    "odd settings": """line_ends_that_were_never_normalised a_branch_with_a_tag_of_its_name
        signed_commits settings_in_the_environment strong_opinions
        a_umask_that_differs_from_the_daemons proxies_that_nothing_needs hooks_of_every_kind""",
    "a rebase": """a_new_file_that_a_filter_would_have_encrypted a_rebase_in_progress
        a_git_directory_elsewhere ignored_signals a_symlinked_home
        a_long_spaced_and_linked_state_folder""",
    "a bisection": """a_bisection_in_progress a_branch_renamed_during_the_task
        a_temporary_folder_that_goes_away output_that_nobody_reads""",
    "no commit": "no_commit_yet no_git_identity a_strict_umask no_standard_input",
    "uncommitted": """uncommitted_work_of_every_kind windows_line_ends
        a_state_folder_in_the_repository""",
    "dotfiles": "a_home_folder_that_is_a_repository started_by_git_itself",
}


@pytest.mark.parametrize("group", TOGETHER)
def test_from_intent_to_landing(tmp_path, group):
    Journey(tmp_path).make_with(*(CASES[name] for name in TOGETHER[group].split()))
