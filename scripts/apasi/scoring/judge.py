"""A judge behind any OpenAI-compatible endpoint, with every reply kept on disk."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from apasi.benchmarks.base import Call, Case
from apasi.errors import UserError
from apasi.progress import Progress
from apasi.records import locks
from apasi.records.files import Record, value_digest
from apasi.records.journal import resumed

OPENAI_KEY = "OPENAI_API_KEY"
TIMEOUT = 300
MALFORMED_TRIES = 3
SHORTEST_SECRET = 8
# Official scorers give an unreadable reply the worst mark. More than this would decide the score.
UNREADABLE_SHARE, UNREADABLE_ANYWAY = 0.1, 2


@dataclass(frozen=True)
class Endpoint:
    """The `judge` settings that cannot change a score."""

    url: str | None
    key_variable: str | None
    concurrency: int
    retries: int

    def key(self) -> str | None:
        """OpenAI's key goes to another address only if the user names its variable."""
        variable = self.key_variable or (None if self.url else OPENAI_KEY)
        key = os.getenv(variable, "").strip() if variable else None
        if key is not None and not (key and key.isascii() and key.isprintable()):
            raise UserError(
                f"The judge's key should be in the environment variable {variable}, which is "
                f"{'not one line of plain text' if key else 'not set'}. Export it, or run "
                "without a judge."
            )
        return key


class CachedJudge:
    """Replies are kept by the judge's name and the request, whatever the address."""

    def __init__(self, model: str, endpoint: Endpoint, cache: Path) -> None:
        self.model, self.endpoint = model, endpoint
        self.cache = cache / value_digest(model)[:16]

    def __call__(self, cases: list[Case]) -> list[Record]:
        verdicts: list[Record] = [{"value": None} for _ in cases]
        # One job at a time, which bounds the load and lets none repeat another's call.
        with locks.open_lock(self.cache / "lock") as lock:
            locks.wait_for(lock)
            for attempt in range(max(len(case.calls) for case in cases)):
                keys = {
                    n: value_digest([vars(case.calls[attempt]), case.run, attempt])
                    for n, case in enumerate(cases)
                    if verdicts[n]["value"] is None and attempt < len(case.calls)
                }
                replies = self._replies({key: cases[n].calls[attempt] for n, key in keys.items()})
                for n, key in keys.items():
                    verdicts[n] = replies[key] | {"value": cases[n].read(replies[key]["reply"])}
        unread = [v.get("refused", v["reply"]) for v in verdicts if v["value"] is None]
        if len(unread) > max(UNREADABLE_ANYWAY, UNREADABLE_SHARE * len(cases)):
            raise UserError(
                f"{len(unread)} of the {len(cases)} replies of the judge {self.model} held no "
                f"mark, even when asked again. One is {unread[0]!r:.300}. Choose a judge that "
                "follows the official prompt, or none. If its server was at fault, "
                f"delete {self.cache}, where its replies are kept."
            )
        return verdicts

    def _replies(self, calls: dict[str, Call]) -> dict[str, Record]:
        listed = list(calls.values())
        found = resumed(
            self.cache,
            list(calls),
            lambda new: self._asked([listed[n] for n in new]),
            is_kept=lambda reply: "refused" not in reply,
        )
        return dict(zip(calls, found, strict=True))

    def _asked(self, calls: list[Call]) -> Iterator[tuple[int, Record]]:
        """After a failure no call starts, and those under way are still kept."""
        progress, failures = Progress(self.model, len(calls), "reply"), list[UserError]()
        _ = self._client

        def ask(call: Call) -> Record | None:
            try:
                return None if failures else self.ask(call)
            except UserError as error:
                failures.append(error)
                return None

        pool = ThreadPoolExecutor(self.endpoint.concurrency)
        try:
            futures = {pool.submit(ask, call): index for index, call in enumerate(calls)}
            for future in as_completed(futures):
                if reply := future.result():
                    progress.advance()
                    yield futures[future], reply
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
        if failures:
            raise failures[0]

    @cached_property
    def _client(self) -> Any:
        import openai

        # The client waits and tries again after a 429, a server's error or a lost connection.
        return openai.OpenAI(
            base_url=self.endpoint.url,
            api_key=self.endpoint.key() or "none",
            max_retries=self.endpoint.retries,
            timeout=TIMEOUT,
        )

    def ask(self, call: Call) -> Record:
        import openai

        roles = {"system": call.system, "user": call.user}
        for _ in range(MALFORMED_TRIES):
            try:
                with suppress(AttributeError, IndexError, TypeError, ValueError):
                    done = self._client.chat.completions.create(
                        model=self.model,
                        messages=[
                            {"role": r, "content": text} for r, text in roles.items() if text
                        ],
                        temperature=call.temperature,
                        max_tokens=call.max_tokens,
                    )
                    reply = str(done.choices[0].message.content or "")
                    return {
                        "model": self._safe(str(done.model or self.model)),
                        "reply": self._safe(reply),
                    }
            except openai.BadRequestError as error:  # such as one prompt that a filter refuses
                return {"model": None, "reply": "", "refused": self._safe(str(error))}
            except openai.OpenAIError as error:
                raise self._failed(str(error)) from None
        raise self._failed("its reply is not a chat completion")

    def _safe(self, text: str) -> str:
        """A server may repeat the key, or send half a character, which no file could hold."""
        key = self.endpoint.key()
        text = text.encode(errors="replace").decode()
        # A local server's short key, such as "1", is no secret and may well be part of a mark.
        return text.replace(key, "[key]") if key and len(key) >= SHORTEST_SECRET else text

    def _failed(self, cause: str) -> UserError:
        return UserError(
            f"The judge {self.model} at {self._client.base_url.host} failed: "
            f"{self._safe(cause):.500}\nCheck its address, name and key. The replies so far are "
            "kept, so a rerun asks only for the rest."
        )
