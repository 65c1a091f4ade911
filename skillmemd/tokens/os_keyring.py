"""The OS keyring, which may be locked, and may then hold a caller for ever behind a dialog."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from queue import Empty, SimpleQueue
from typing import Any, Literal

from skillmemd.tokens.errors import KeyringLocked

SERVICE = "skillmem"
#: How long a command waits for the keyring. A dialog stays open after that.
PATIENCE_S = 15.0
#: An unlocked keyring has answered long before this.
_STALLED_AFTER_S = 0.5
_LOCKED = "is locked"
_NO_ANSWER = "has not answered, and may be waiting for you in a dialog"


class OsKeyring:
    """For one caller at a time. Raises KeyringLocked; having no keyring is no error."""

    def __init__(self, patience_s: float = PATIENCE_S) -> None:
        #: Whether someone waits for this work, and so may be shown a dialog.
        self.may_prompt = False
        self._patience_s = patience_s
        self._answers: SimpleQueue[str | Exception] = SimpleQueue()
        self._asked_at: float | None = None
        self._closed = False
        self._declined = False
        self._probing, self._prompting = threading.Lock(), threading.Lock()

    @property
    def stalled(self) -> bool:
        asked_at = self._asked_at
        return asked_at is not None and time.monotonic() - asked_at > _STALLED_AFTER_S

    def get(self, name: str) -> str:
        """Empty if it holds no such entry, or if there is no keyring."""
        return self._ask(lambda backend: backend.get_password(SERVICE, name))

    def set(self, name: str, secret: str) -> bool:
        """False if there is no keyring."""
        self._ask(lambda backend: backend.set_password(SERVICE, name, secret))
        # The null back end accepts everything and keeps nothing.
        return self.get(name) == secret

    def close(self) -> None:
        """From any thread: release the caller that waits, and refuse later ones."""
        self._closed = True
        self._answers.put(KeyringLocked(_NO_ANSWER))

    def _ask(self, call: Callable[[Any], str | None]) -> str:
        import keyring

        answers = self._answers = SimpleQueue()
        may_prompt = self.may_prompt
        if self._closed:
            raise KeyringLocked(_NO_ANSWER)

        def consult() -> None:
            try:
                answers.put(self._consult(keyring.get_keyring, call, may_prompt) or "")
            except keyring.errors.NoKeyringError:
                answers.put("")
            except keyring.errors.KeyringLocked:
                answers.put(KeyringLocked(_LOCKED))
            except KeyringLocked as error:
                answers.put(error)
            # Back ends raise what they like: D-Bus errors, OSError, RuntimeError.
            except Exception as error:
                answers.put(KeyringLocked(f"is locked or out of order ({type(error).__name__})"))

        self._asked_at = time.monotonic()
        # A call cannot be interrupted, and only a daemon thread lets the process end without it.
        threading.Thread(target=consult, daemon=True).start()
        try:
            answer = answers.get(timeout=self._patience_s)
        except Empty:
            answer = KeyringLocked(_NO_ANSWER)
        self._asked_at, self._declined = None, isinstance(answer, Exception)
        if isinstance(answer, Exception):
            raise answer
        return answer

    def _consult(
        self, find_backend: Callable[[], Any], call: Callable[[Any], str | None], may_prompt: bool
    ) -> str | None:
        with _alone(self._probing):
            state = _state_of(backend := find_backend())
        if state == "absent":
            return None
        if state == "unlocked":
            return call(backend)
        # Where only trying tells, as on macOS, background work tries until it is refused.
        if not may_prompt and (state == "locked" or self._declined):
            raise KeyringLocked(_LOCKED)
        with _alone(self._prompting):
            return call(backend)


@contextmanager
def _alone(lock: threading.Lock) -> Iterator[None]:
    """While an earlier call is unanswered, another would only add a thread, or a dialog."""
    if not lock.acquire(blocking=False):
        raise KeyringLocked(_NO_ANSWER)
    try:
        yield
    finally:
        lock.release()


def _state_of(backend: Any) -> Literal["absent", "locked", "unlocked", "unknown"]:
    """Linux's Secret Service tells without a dialog, but the keyring package has no call for it."""
    chain = getattr(backend, "backends", [backend])
    service = next((each for each in chain if each.name == "SecretService Keyring"), None)
    if sys.platform != "linux" or service is None:
        return "unknown"
    import secretstorage

    path = getattr(service, "preferred_collection", secretstorage.collection.DEFAULT_COLLECTION)
    try:
        with closing(secretstorage.dbus_init()) as bus:
            return "locked" if secretstorage.Collection(bus, path).is_locked() else "unlocked"
    except secretstorage.ItemNotFoundException:
        # The service is installed, as on many a server, but nobody ever made a keyring.
        return "absent"
