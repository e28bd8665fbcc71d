"""Changes with awkward texts, and what searches of the audit log find of them."""

import random

from graphql_api.changes import journal
from graphql_api.changes.audit import AuditLog, Search
from graphql_api.changes.model import Actor, Change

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
    *("Workload/", "workload/job-1", "job-17", "7", "] Alpha", "nothing", "job-" * 250),
)


async def write_changes(database, numbers):
    rng, ada = random.Random(numbers.start), Actor("ada", "1")
    async with database.transaction() as connection:
        for number in numbers:
            subjects = (f"Workload/job-{number}", f"Group/{rng.choice(NAMES)}")
            change = Change(ada, "launch", subjects, NAMES[number % len(NAMES)])
            await journal.audit(connection, change)


async def answers(database):
    """The ids that each text finds, newest first."""
    log = AuditLog(database)
    pages = {text: await log.page(Search(subject=text), 1000, None) for text in TEXTS}
    return {text: [each.id for each in records] for text, (records, _) in pages.items()}
