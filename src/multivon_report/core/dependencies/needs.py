"""Which packages a side lacks."""

from collections.abc import Collection, Iterator, Mapping

from attrs import evolve, frozen
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from multivon_report.core.dependencies.environment import Environment, Package
from multivon_report.core.dependencies.records import Pin, SidePins

ENGINE = "multivon-eval"
_MOST_PATCH_RELEASES = 100


@frozen
class Needs:
    ours: SidePins
    theirs: SidePins
    changed: Collection[str]
    environment: Environment

    def lacking(self, overlaid: Mapping[str, Package]) -> dict[str, Pin]:
        """What to install next. Ask again afterwards, when its own requirements are known."""
        packages = {**self.environment.packages, **overlaid}
        found = {}
        for name, asked in self._demands(packages, overlaid).items():
            pin = self._pin_to_install(name, asked, packages.get(name))
            if pin and name == ENGINE:
                pin = self._within_installed_release(pin)
            if pin:
                found[name] = pin
        return found

    def _pins(self, side: SidePins, name: str) -> list[Pin]:
        return [pin for pin in side.versions.get(name, ()) if self._applies(pin)]

    def _applies(self, pin: Pin) -> bool:
        return self.environment.accepts(pin.marker)

    def _demands(
        self, packages: Mapping[str, Package], overlaid: Collection[str]
    ) -> dict[str, list[Pin]]:
        """The packages that the change bears on, each with what other such packages ask of it."""
        demands: dict[str, list[Pin]] = {name: [] for name in self.changed if name in packages}
        queue: list[tuple[str, tuple[str, ...]]] = [(name, ()) for name in demands]
        for pin in filter(self._applies, self.ours.declared):
            queue.append((pin.name, pin.extras))
            # Pinned on both sides and absent, it is in a group that the user does not install.
            is_one_sided = pin.name_is_guessed or not self._pins(self.theirs, pin.name)
            if pin.name in self.changed and is_one_sided:
                demands.setdefault(pin.name, [])
        seen = set()
        for name, extras in queue:
            if (name, extras) in seen or name not in packages or self.ours.is_local(name):
                continue
            seen.add((name, extras))
            for asked in self._requirements(packages[name], extras):
                if self.ours.is_locked(name) and asked.name not in self.ours.versions:
                    continue  # the project has overridden it away
                queue.append((asked.name, asked.extras))
                if name in overlaid or (name in self.changed and asked.name not in packages):
                    demands.setdefault(asked.name, []).append(asked)
                elif asked.name in self.changed and not self._pins(self.theirs, asked.name):
                    demands.setdefault(asked.name, [])
        return demands

    def _requirements(self, package: Package, extras: tuple[str, ...]) -> Iterator[Pin]:
        for it in package.requires:
            if self.environment.accepts(str(it.marker or ""), extras):
                name = canonicalize_name(it.name)
                yield Pin(
                    name, "", str(it.specifier), it.url or "", extras=tuple(sorted(it.extras))
                )

    def _pin_to_install(self, name: str, asked: list[Pin], have: Package | None) -> Pin | None:
        pins = self._pins(self.ours, name)
        if self.ours.is_local(name) or not (pins or asked):
            return None
        if have and name not in self.changed and all(map(have.meets, asked)):
            return None
        theirs = self._pins(self.theirs, name)
        # A fork of a package often has the version number of the release.
        is_their_fork = have and any(pin.url and have.meets(pin) for pin in theirs)
        if is_their_fork and pins and not any(pin.url for pin in pins):
            have = None
        if exact := [pin for pin in pins if pin.exact]:
            # A lock may override what packages ask for, and may offer a version for each extra.
            if have and any(map(have.meets, exact)):
                return None
            return min(exact, key=lambda pin: pin.text in {other.text for other in theirs})
        ranges = [*pins, *asked]
        if have and all(map(have.meets, ranges)):
            return None
        specifier = str(SpecifierSet(",".join(pin.specifier for pin in ranges)))
        return next((pin for pin in asked if pin.url), evolve(ranges[0], specifier=specifier))

    def _within_installed_release(self, pin: Pin) -> Pin | None:
        """The worker drives one minor release of the engine, and the installed one was checked."""
        if not (engine := self.environment.packages.get(ENGINE)) or pin.url:
            return None
        release = ".".join(engine.version.split(".")[:2])
        if pin.exact:
            return pin if f"{pin.specifier.lstrip('=')}.".startswith(f"{release}.") else None
        patches = (f"{release}.{patch}" for patch in range(_MOST_PATCH_RELEASES))
        if any(SpecifierSet(pin.specifier).filter(patches)):
            return evolve(pin, specifier=f"{pin.specifier},=={release}.*")
        return None
