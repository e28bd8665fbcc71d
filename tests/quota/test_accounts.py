from graphql_api.identity.model import Group
from graphql_api.quota.accounts import Level, as_people_count, people_accounts, tree_accounts
from tests.builders import GPU, branch, example_tree, tree


def test_a_user_has_a_separate_account_in_each_group():
    group = Group("g1", "one", user_quota={"gpu": 1}, group_quota={"gpu": 3})
    user, whole = people_accounts("u", "ada", group)
    elsewhere, _ = people_accounts("u", "ada", Group("g2", "two"))
    assert (user.name, user.max, whole.name, whole.max) == ("ada", {"gpu": 1}, "one", {"gpu": 3})
    assert user.scope != elsewhere.scope


def test_every_node_from_leaf_to_root_has_an_account():
    accounts = tree_accounts(example_tree(), "root-algorithm-video", evictable=True)
    limits = [(account.name, account.max[GPU]) for account in accounts]
    assert limits == [("root-algorithm-video", 4), ("root-algorithm", 14), ("root", 16)]


def test_shielded_work_must_fit_the_effective_min():
    *_, account = tree_accounts(example_tree(), "root-algorithm-video", evictable=False)
    assert account.scope.level is Level.GUARANTEE
    assert account.max == {"cpu": 11538, "memory": 11_930_464_711, GPU: 2}


def test_shielded_work_gets_none_of_what_only_others_are_guaranteed():
    built = tree(branch("r", branch("a", min={GPU: 2}), branch("b"), max={"cpu": 8}))
    *_, account = tree_accounts(built, "r-b", evictable=False)
    assert account.max == {GPU: 0}


def test_people_count_all_cards_in_one_pool():
    limits = {"cpu": 5, GPU: 1, "amd.com/gpu": 2, "nvidia.com/mig-1g.5gb": 4, f"{GPU}mem": 3000}
    assert as_people_count(limits) == {"cpu": 5, "memory": 0, "gpu": 7}
