"""Changes with awkward texts and times, and what searches of the audit log find of them."""

import random
from datetime import timedelta

import sqlalchemy as sa

from graphql_api.base.clock import utc_now
from graphql_api.base.names import new_id
from graphql_api.changes import journal
from graphql_api.changes.audit import AuditLog, Search
from graphql_api.changes.journal import Journal, changes
from graphql_api.changes.model import Actor, Change
from graphql_api.changes.periods import ALWAYS, in_microseconds
from graphql_api.changes.text_index import TextIndex

BEGINNING = utc_now().replace(microsecond=0) - timedelta(days=1)
NEWEST = {28, 29}
NAMES = (
    *(None, "", "Alpha", "ALPHA beta", "50%_off", "50 x off", 'say "a" OR b*', "it's (1/2)"),
    *("back\\slash", "two\nlines", "ЖЮЛИ", "жюли", "İzmir", "Straße", "café", "模型训练", "🚀🚀🚀"),
)
TEXTS = (
    *filter(None, NAMES),
    *(
        "alpha",
        "PHA B",
        "%",
        "%%%",
        "0%_",
        "___",
        '"a"',
        '"""',
        '", "',
        "'s ",
        "1/2",
        " OR ",
        "   ",
    ),
    *("k\\s", "Жюл", "ЮЛИ", "izm", "STRASSE", "cafe", "CAFÉ", "\\u0436", "型训", "型训练", "🚀🚀"),
    *("Workload/", "workload/job-1", "job-17", "7", "zq", "ß", "] Alpha", "nothing", "job-" * 250),
)


async def write_changes(database, numbers):
    rng, ada = random.Random(numbers.start), Actor("ada", "1")
    async with database.transaction() as connection:
        for number in numbers:
            subjects = (f"Workload/job-{number}", f"Group/{rng.choice(NAMES)}")
            change = Change(ada, "launch", subjects, NAMES[number % len(NAMES)])
            await journal.audit(connection, change)


async def write_at(database, *entries):
    """Each is a second since `BEGINNING`, a name, and perhaps an actor."""

    def row(second, about, actor="ada"):
        moment = BEGINNING + timedelta(seconds=second)
        who = {"actor_name": actor, "actor_id": actor.upper(), "token_id": f"of-{actor}"}
        what = {"action": "launch", "subjects": [], "about": about, "stage": "done"}
        return {"id": new_id(), "started_at": moment, "ended_at": moment, **who, **what}

    async with database.transaction() as connection:
        await connection.execute(changes.insert(), [row(*each) for each in entries])


async def write_and_index_30(database):
    """One a second. In spans of four, `NEWEST` are left over."""
    names = {0: "old", 1: "old", 2: "old", 5: "old", 9: "Zq", 21: "zq ж"}
    names |= {12: "a100-train", 13: "v100-eval"}
    await write_at(database, *((second, names.get(second, "job")) for second in range(30)))
    await TextIndex(database).catch_up()


async def periods(database, text, *makers, most=100):
    return (await TextIndex(database).periods_with(text, ALWAYS, makers=makers, most=most)).tolist()


async def looked_at(database, text, *makers, most=100):
    """The seconds in which a search for it reads the log."""
    found = await periods(database, text, *makers, most=most)
    times = {s: in_microseconds(BEGINNING + timedelta(seconds=s)) for s in range(30)}
    return {second for second, time in times.items() if any(b <= time < e for b, e in found)}


async def answers(database):
    """The ids that each text finds, newest first."""
    log = AuditLog(database)
    pages = {text: await log.page(Search(subject=text), 1000, None) for text in TEXTS}
    return {text: [each.id for each in records] for text, (records, _) in pages.items()}


async def scanned_answers(database):
    """The same, without any index."""
    found = {}
    for text in TEXTS:
        texts = sa.cast(changes.c.subjects, sa.Text), changes.c.about
        has_it = sa.or_(*(each.contains(text, autoescape=True) for each in texts))
        order = changes.c.started_at.desc(), changes.c.id.desc()
        rows = await database.rows(sa.select(changes.c.id).where(has_it).order_by(*order))
        found[text] = [row["id"] for row in rows]
    return found


async def check_a_random_life(database, seed):
    """Changes come late, at the same moment and from the future, while old ones are pruned."""
    rng, log = random.Random(seed), AuditLog(database)

    def word():
        return "".join(rng.choices("abcdef", weights=(9, 9, 5, 3, 1, 1), k=rng.randint(1, 4)))

    def moment():
        return BEGINNING + timedelta(seconds=rng.randrange(now + 5))

    for now in range(20, 140, 20):
        seconds = [now - rng.randrange(20) for _ in range(rng.randrange(10, 60))]
        seconds += rng.choice(([], [], [rng.randrange(now)], [10**9] * 5, [now] * 15))
        await write_at(database, *((e, word(), rng.choice(("ada", "bob"))) for e in seconds))
        if rng.random() < 0.3:
            await Journal(database, 1).prune(BEGINNING + timedelta(seconds=now // 2), 30)
        if rng.random() < 0.7:
            await TextIndex(database).catch_up()
        stored = await database.rows(changes.select())
        stored.sort(key=lambda row: (row["started_at"], row["id"]), reverse=True)
        for _ in range(4):
            more = {"actor": rng.choice(("ada", "BOB")), "token_id": "of-bob"}
            more |= {"since": moment(), "until": moment()}
            search = Search(subject=word(), **dict(rng.sample([*more.items()], rng.randrange(3))))
            expected = [row["id"] for row in stored if _meets(row, search)]
            first = rng.randint(1, 8)
            for start in (0, rng.randrange(len(expected) + 1)):
                after = expected[start - 1] if start else None
                records, has_more = await log.page(search, first, after)
                assert [each.id for each in records] == expected[start : start + first], search
                assert has_more == (len(expected) > start + first)


def _meets(row, search):
    return (
        search.subject in row["about"]
        and search.actor in (None, row["actor_name"], row["actor_id"])
        and search.token_id in (None, row["token_id"])
        and (search.since is None or row["started_at"] >= search.since)
        and (search.until is None or row["started_at"] < search.until)
    )
