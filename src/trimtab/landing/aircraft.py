"""Aircraft types by ICAO designator. `docs/landing-files.md` names the sources."""

from typing import NamedTuple


class Aircraft(NamedTuple):
    icao: str
    recat_eu: str
    knots: float
    """A typical final approach speed, to the nearest 10."""


_GROUPS = [
    (Aircraft("J", "A", 140), "A388"),
    (Aircraft("H", "A", 150), "A124"),
    (Aircraft("H", "B", 150), "B742 B744 B748 B77W B773 B789 B78X A346 A35K IL96"),
    (Aircraft("H", "B", 140), "B772 B77L B788 A332 A333 A338 A339 A342 A343 A345 A359"),
    (Aircraft("H", "C", 140), "B762 B763 B764 A306 A30B A310 DC10 IL76 C17 A400 L101"),
    (Aircraft("H", "C", 150), "MD11"),
    (Aircraft("M", "C", 140), "B752 B753"),
    (Aircraft("M", "D", 140), "A320 A321 A20N A21N B738 B739 B38M B39M B3XM MD82 MD83 MD87 MD88 MD90"),
    (Aircraft("M", "D", 140), "T204"),
    (Aircraft("M", "D", 130), "A318 A319 A19N B736 B737 B37M BCS1 BCS3 C130 C30J"),
    (Aircraft("M", "E", 140), "B734 B712 CRJ2 CRJ1 CRJ7 CRJ9 CRJX E135 E145 E35L"),
    (Aircraft("M", "E", 130), "B732 B733 B735 E170 E75L E75S E190 E195 E290 E295 F100 F70 SU95 CL60"),
    (Aircraft("M", "E", 130), "GLF4 GLF5 GLF6 GLEX GL5T CL30 CL35"),
    (Aircraft("M", "E", 120), "B461 B462 B463 RJ70 RJ85 RJ1H DH8D SB20 F2TH F900 FA7X FA8X"),
    (Aircraft("M", "E", 110), "AT43 AT45 AT46 AT72 AT73 AT75 AT76 DH8A DH8B DH8C F50 ATP"),
    (Aircraft("M", "F", 130), "LJ31 LJ35 LJ45 LJ55 LJ60 LJ75 H25B"),
    (Aircraft("M", "F", 110), "SF34 D328 J328 JS41 E120 C560 C56X C680 C68A BE40 B190 C25C"),
    (Aircraft("L", "F", 110), "C25A C25B E55P C510 C525 C550 E50P BE20 B350 P180 PRM1 C500 HDJT SW4"),
    (Aircraft("L", "F", 90), "F406 D228 PC12 TBM7 TBM8 TBM9 BE9L BE58 PA31 PA34 DA42 C208 SR22 DHC6"),
    (Aircraft("L", "F", 70), "C152 C172 C182 P28A DA40 SR20 BN2P"),
]
TYPES = {designator: aircraft for aircraft, designators in _GROUPS for designator in designators.split()}
