"""Whether a report gives the right answer for a bad cable between switches."""

from dataclasses import asdict, dataclass

from lab import End, Shape
from probe import Json, Report

CODES = {"loss": "lossy", "slow": "slow", "blackhole": "unreachable"}


@dataclass(frozen=True)
class BadUplink:
    shape: Shape
    fault: str  # loss, slow or blackhole
    uplink: str
    direction: str  # tx or rx

    @property
    def ends(self) -> tuple[End, End]:
        return self.shape.ends_of(self.uplink, self.direction)

    def may_be(self, said: Json, end: End) -> bool:
        """Nothing that is said of it is untrue."""
        return (
            said["switch"] in (None, end.switch)
            and said["port"] in (None, end.port)
            and said["address"] in (None, end.address, self.shape.loopback_of(end.switch))
        )

    def may_join(self, ends: list[Json]) -> bool:
        return any(all(map(self.may_be, order, self.ends)) for order in (ends, ends[::-1]))

    def is_named_by(self, finding: Json, with_map: bool) -> bool:
        said = (finding["code"], finding["scope"], finding["direction"], finding["candidates"])
        if said != (CODES[self.fault], "switch-link", "tx", []):
            return False
        if with_map:
            return finding["ends"] == [asdict(end) for end in self.ends]
        ends = finding["ends"]
        return all(map(self.may_be, ends, self.ends)) and [end["address"] for end in ends[1:]] == [self.ends[1].address]

    def is_ruled_out_by(self, finding: Json, report: Report) -> bool:
        cables = {cable["id"]: cable["ends"] for cable in report.data["switch_links"]}
        if finding["candidates"]:
            return all(name in cables and not self.may_join(cables[name]) for name in finding["candidates"])
        if finding["scope"] == "switch-link" and finding["ends"]:
            return not self.may_join(finding["ends"])
        names = [name for end in self.ends for name in (end.switch, self.shape.loopback_of(end.switch))]
        return finding["scope"] == "switch" and finding["part"] not in (None, *names)

    def untruths(self, report: Report) -> list[str]:
        """What is wrong even for a wider answer: a host, or parts that leave the bad cable out."""
        wrong = [item for item in report.findings if self.is_ruled_out_by(item, report)]
        return report.host_accusations + [f"names {item['candidates'] or item['part']}" for item in wrong]

    def mistakes(self, report: Report, with_map: bool) -> list[str]:
        """Right is exactly one finding, which names the cable with its ends in order."""
        named = [self.is_named_by(finding, with_map) for finding in report.findings] == [True]
        return self.untruths(report) + ([] if named else ["not the one finding for the cable"])
