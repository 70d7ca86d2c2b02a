"""Posts, imports, stops, undos, merges, erasures and deletions in any order, against a model in memory."""

from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test
from sqlalchemy import delete, select

from crossrec import clock
from crossrec.errors import ConflictError
from crossrec.schemas import EventSelection
from crossrec.storage import counting, deletions, erasures, imports, tables, users
from crossrec.storage.events import add_events
from crossrec.storage.rows import EventRow
from tests.support.counts import assert_counted_rightly

REQUEST = "request"
USERS = st.sampled_from(["ann", "bob", "cookie"])
# (user, item, has an id, time): long ago, or far ahead.
EVENTS = st.lists(
    st.tuples(USERS, st.sampled_from("ab"), st.booleans(), st.sampled_from([5, clock.LATEST - 1])),
    min_size=1,
    max_size=6,
)
PICKS = st.integers(0, 9)


class Log(RuleBasedStateMachine):
    """The model: each event with everyone who was told that it is stored. It goes when the last of them is undone."""

    def __init__(self, database):
        super().__init__()
        self.database = database
        with database.write() as connection:
            for table in (tables.events, tables.claims, tables.aliases, tables.erasures, tables.imports):
                connection.execute(delete(table))
            for table in (tables.tallies, tables.user_counts, tables.item_counts):
                connection.execute(delete(table))
        self.holders, self.accounts, self.imports = {}, {}, {}
        self.erased_users, self.erased_events = set(), set()

    def account(self, user):
        return self.accounts.get(user, user)

    def send(self, events, import_id):
        # An id names the account, since after an erasure a guest's id can stand for another person.
        named = [
            (u, item, f"{self.account(u)}{item}{time}" if has_id else None, time) for u, item, has_id, time in events
        ]
        rows = [
            EventRow(user, "books", item, occurred_at=time, event_id=name, received_at=clock.now(), import_id=import_id)
            for user, item, name, time in named
        ]

        def store(connection):
            if import_id:
                imports.require_running(connection, import_id)
            add_events(connection, rows)

        self.database.commit(store)
        for user, item, name, time in named:
            is_old = time == 5 or import_id or (item, time) in self.erased_events
            if not (is_old and {user, self.account(user)} & self.erased_users):
                self.holders.setdefault((self.account(user), item, name, time), set()).add(import_id or REQUEST)

    def pick(self, choice, *states):
        found = [import_id for import_id, state in self.imports.items() if state in states]
        return found[choice % len(found)] if found else None

    @rule(events=EVENTS)
    def post(self, events):
        self.send_unless_an_id_clashes(events, None)

    def send_unless_an_id_clashes(self, events, import_id):
        owners = {name: user for user, _, name, _ in self.holders if name}
        clashing = [
            has_id and owners.get(f"{self.account(user)}{item}{time}", self.account(user)) != self.account(user)
            for user, item, has_id, time in events
        ]
        if kept := [each for each, clashes in zip(events, clashing, strict=True) if not clashes]:
            self.send(kept, import_id)

    @rule(events=EVENTS)
    def begin_import(self, events):
        import_id = self.database.commit(imports.begin_import, "events", "file", {"books": None})
        self.imports[import_id] = "running"
        self.send_unless_an_id_clashes(events, import_id)

    @precondition(lambda self: self.holders)
    @rule(as_import=st.booleans())
    def send_stored_events_again(self, as_import):
        events = [(owner, item, bool(name), time) for owner, item, name, time in self.holders]
        (self.begin_import if as_import else self.post)(events)

    @precondition(lambda self: self.imports)
    @rule(events=EVENTS, choice=PICKS)
    def import_a_batch(self, events, choice):
        if import_id := self.pick(choice, "running", "undone"):
            try:
                self.send_unless_an_id_clashes(events, import_id)
            except ConflictError:
                assert self.imports[import_id] == "undone"

    @precondition(lambda self: "running" in self.imports.values())
    @rule(choice=PICKS)
    def finish_import(self, choice):
        self.database.commit(imports.finish_import, import_id := self.pick(choice, "running"))
        self.imports[import_id] = "done"

    @precondition(lambda self: set(self.imports.values()) - {"undone"})
    @rule(choice=PICKS)
    def stop_or_undo_import(self, choice):
        imports.undo_import(self.database, import_id := self.pick(choice, "running", "done"))
        self.imports[import_id] = "undone"
        self.holders = {key: left for key, holders in self.holders.items() if (left := holders - {import_id})}

    @rule(guest=USERS, user=USERS)
    def merge(self, guest, user):
        account = self.account(user)
        is_refused = self.account(guest) != account and (guest in self.accounts or guest in self.accounts.values())
        try:
            self.database.commit(users.merge_users, guest, user)
        except ConflictError:
            assert is_refused
            return
        assert not is_refused
        if self.account(guest) != account:
            self.accounts[guest] = account
            for key in [key for key in self.holders if key[0] == guest]:
                self.holders.setdefault((account, *key[1:]), set()).update(self.holders.pop(key))

    @rule(events=EVENTS, guest=USERS, user=USERS, as_import=st.booleans())
    def sign_in_with_the_accounts_own_events(self, events, guest, user, as_import):
        self.begin_import([(user, *rest) for _, *rest in events])
        (self.begin_import if as_import else self.post)([(guest, *rest) for _, *rest in events])
        self.merge(guest, user)

    @rule(user=USERS)
    def erase(self, user):
        erasures.erase_user(self.database, user)
        account = self.account(user)
        self.erased_users |= {account, *(guest for guest in self.accounts if self.accounts[guest] == account)}
        self.erased_events |= {(item, time) for owner, item, _, time in self.holders if owner == account}
        self.accounts = {guest: other for guest, other in self.accounts.items() if other != account}
        self.holders = {key: holders for key, holders in self.holders.items() if key[0] != account}

    @rule(user=USERS, item=st.sampled_from("ab"))
    def delete(self, user, item):
        deletions.delete_events(self.database, EventSelection(user_id=user, item_id=item))
        self.holders = {key: holders for key, holders in self.holders.items() if key[:2] != (self.account(user), item)}

    @rule(most=st.integers(1, 20))
    def count(self, most):
        counting.count_events(self.database, most)

    def teardown(self):
        """Shows who holds each event, which no reading of the log can."""
        assert_counted_rightly(self.database)
        while set(self.imports.values()) - {"undone"}:
            self.stop_or_undo_import(len(self.holders))
            self.the_log_holds_what_the_model_does()
        assert_counted_rightly(self.database)

    @invariant()
    def the_log_holds_what_the_model_does(self):
        with self.database.read() as connection:
            stored = connection.execute(select(*tables.events.c["user_id", "item_id", "event_id", "occurred_at"])).all()
        assert sorted(map(tuple, stored), key=str) == sorted(self.holders, key=str)


def test_the_log_agrees_with_a_simple_model(database):
    limits = hypothesis_settings(max_examples=60, stateful_step_count=12)
    run_state_machine_as_test(lambda: Log(database), settings=limits)
