"""What a log shows of its toolchain, device and version, wherever in it that stands."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cached_property

from capability.toolchains.messages import pasted, patterns
from capability.toolchains.messages.table import Message, message_table

#: What is installed says nothing of what was used.
_INVENTORY = re.compile(r"(?i)(?:available (?:execution )?(?:device|provider)s|ORT build has).*")
#: Lines that speak of other releases than the one that runs.
_NOTICE = re.compile(
    r"(?im)^.*?(?:deprecat|legacy|remov|as of|since|starting|upgrad|requires|recommend|://).*"
)


class Log:
    def __init__(self, text: str, told: Iterable[str] = ()) -> None:
        """`told` are targets that the log is known to come from."""
        self.readings = pasted.unwrappings(pasted.unescape(text))
        self._told = {name.partition("@")[0] for name in told}
        self._found: dict[str, bool] = {}

    @cached_property
    def _text(self) -> str:
        return _INVENTORY.sub("", "\n".join(reading.text for reading in self.readings))

    @cached_property
    def _lower(self) -> str:
        return self._text.lower()

    @cached_property
    def _without_notices(self) -> str:
        return _NOTICE.sub("", self.readings[0].text)

    def _may_have(self, pattern: str) -> bool:
        return any(key in self._lower for key in patterns.keys(pattern))

    def _has(self, pattern: str) -> bool:
        if pattern not in self._found:
            self._found[pattern] = self._may_have(pattern) and bool(re.search(pattern, self._text))
        return self._found[pattern]

    def shows(self, toolchain: str) -> bool:
        entry = message_table().toolchains[toolchain]
        return not self._told.isdisjoint(entry.targets) or self._has(entry.sign)

    def devices(self, toolchain: str) -> set[str]:
        return {
            name for name, sign in message_table().toolchains[toolchain].devices.items() if self._has(sign)
        }

    def admits(self, message: Message, certain: set[str | None]) -> bool:
        """`certain` are the toolchains that some message of their own has shown."""
        if not message.generic or message.toolchain is None:
            return True
        if message.targets:
            return not (self._told | self.devices(message.toolchain)).isdisjoint(message.targets)
        return message.toolchain in certain or self.shows(message.toolchain)

    def owner(self, toolchain: str | None) -> str | None:
        """Whose a toolchain's message is, since one toolchain often runs another."""
        toolchains = message_table().toolchains
        if toolchain is not None:
            hosts = [
                name for name, each in toolchains.items() if toolchain in each.embeds and self.shows(name)
            ]
            return min(hosts, key=lambda name: bool(toolchains[name].targets), default=toolchain)
        # A common word in a file's name is sign enough of a runtime, so those do not count here.
        titles = {
            each.title: name for name, each in toolchains.items() if not each.targets and self.shows(name)
        }
        return titles.popitem()[1] if len(titles) == 1 else None

    def version(self, toolchain: str) -> str | None:
        """None also if the log states several."""
        entry = message_table().toolchains[message_table().toolchains[toolchain].versions_of or toolchain]
        ways = [
            *(("", each) for each in entry.versions),
            *((f"{w}-", each) for w, each in entry.series.items()),
        ]
        stated = {
            f"{series}{major}.{minor}"
            for series, pattern in ways
            if self._may_have(pattern)
            for major, minor in re.findall(pattern, self._without_notices)
        }
        return stated.pop() if len(stated) == 1 else None
