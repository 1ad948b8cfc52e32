"""What a report calls each plugin: what users type, or what the papers print."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import replace

from stegmeter.report.cells import Cell, group
from stegmeter.report.variants import BASE, OF_BASE, Attack, Variant
from stegmeter.results.result import OLDER

_UNION = "+"

PAPER_NAMES = {
    # Embedders
    "balanced": "Balanced",
    "bbc": "BBC",
    "bbm": "BBM",
    "cmd": "CMD",
    "crf": "CRF",
    "ebs": "EBS",
    "esi": "ESI",
    "f5": "F5",
    "hill": "HILL",
    "hugo": "HUGO",
    "jmipod": "J-MiPOD",
    "juniward": "J-UNIWARD",
    "lsbm": "LSB matching",
    "lsbr": "LSB replacement",
    "mipod": "MiPOD",
    "nsf5": "nsF5",
    "si_uerd": "SI-UERD",
    "si_uniward": "SI-UNIWARD",
    "ssis_additive": "additive SSIS",
    "ssis_dct_additive": "additive DCT SSIS",
    "ssis_dct_multiplicative": "multiplicative DCT SSIS",
    "ssis_multiplicative": "multiplicative SSIS",
    "suniward": "S-UNIWARD",
    "uerd": "UERD",
    "wow": "WOW",
    # Detectors
    "ccjrm": "CC-JRM",
    "chi_square": "chi-square",
    "covernet": "CoverNet",
    "crm": "CRM",
    "dctr": "DCTR",
    "efficientnet": "EfficientNet",
    "gfr": "GFR",
    "hcf_com": "HCF-COM",
    "jrm": "JRM",
    "jxunet": "J-XuNet",
    "markov": "Markov",
    "maxsrmd2": "maxSRMd2",
    "pharm": "PHARM",
    "rjca": "RJCA",
    "rs": "RS",
    "sca_dctr": "SCA-DCTR",
    "sca_gfr": "SCA-GFR",
    "sca_srnet": "SCA-SRNet",
    "scrmq1": "SCRMQ1",
    "spa": "SPA",
    "spam": "SPAM",
    "srm": "SRM",
    "srnet": "SRNet",
    "ws": "WS",
    "xunet": "XuNet",
    # Classifiers
    "fld_ensemble": "FLD ensemble",
    "ridge": "ridge",
    "svm": "SVM",
    "threshold": "a threshold",
}


class Names(ABC):
    """Names for plugins. The user's own go first: by label for a whole name, or by plugin for its part of one."""

    def __init__(self, chosen: Mapping[str, str]) -> None:
        self._chosen = chosen

    def variant(self, variant: Variant) -> str:
        """Return the name of an embedder, a detector or a classifier."""
        current = replace(variant, older=False)
        # A plugin's bare name renames it in all its variants, and leaves them their parameters.
        labels = [alias for alias in current.aliases if alias in self._chosen and alias != variant.name]
        name = self._chosen[labels[0]] if labels else self._compose(current)
        return name + OLDER if variant.older else name

    def attack(self, attack: Attack) -> str:
        """Return the name of a detector, with its classifier where that is needed."""
        if attack.classifier is None:
            return self.variant(attack.detector)
        return self._chosen.get(attack.label, self._join(attack.detector, attack.classifier))

    def unnamed_classifier(self, attack: Attack) -> Variant | None:
        """Return the classifier, if the attack's name leaves it out."""
        return None

    @abstractmethod
    def _compose(self, variant: Variant) -> str: ...

    @abstractmethod
    def _join(self, detector: Variant, classifier: Variant) -> str: ...


class TypedNames(Names):
    """The names that users type into filters."""

    def _compose(self, variant: Variant) -> str:
        return replace(variant, name=self._chosen.get(variant.name, variant.name)).label

    def _join(self, detector: Variant, classifier: Variant) -> str:
        return f"{self.variant(detector)} + {self.variant(classifier)}"


class PaperNames(Names):
    """The papers' names. A detector is named alone unless these cells pair it with several classifiers."""

    def __init__(self, chosen: Mapping[str, str], cells: Iterable[Cell]) -> None:
        super().__init__(chosen)
        self._plugins = {**PAPER_NAMES, **chosen}
        self._attacks = group({cell.attack for cell in cells}, lambda attack: attack.detector)

    def unnamed_classifier(self, attack: Attack) -> Variant | None:
        """Return the classifier, if the attack's name leaves it out."""
        ambiguous = len(self._attacks.get(attack.detector, [])) > 1
        return None if ambiguous or (attack.classifier and attack.classifier.older) else attack.classifier

    def _join(self, detector: Variant, classifier: Variant) -> str:
        if self.unnamed_classifier(Attack(detector, classifier)):
            return self.variant(detector)
        return f"{self.variant(detector)} with {self.variant(classifier)}"

    def _compose(self, variant: Variant) -> str:
        base = self._base(variant)
        own = [p for p in variant.parameters if base is None or not (p.name == BASE or p.name.startswith(OF_BASE))]
        name = self._plugin(variant.name)
        if own:
            name += f" ({', '.join(map(str, own))})"
        if base:
            name += f" on {self.variant(base)}"
        if variant.coding:
            name += f" with STC (h={variant.coding.height})"
        return name

    def _plugin(self, name: str) -> str:
        parts = name.split(_UNION)
        if name in self._plugins or not any(part in self._plugins for part in parts):
            return self._plugins.get(name, name)
        return f" {_UNION} ".join(self._plugins.get(part, part) for part in parts)

    def _base(self, variant: Variant) -> Variant | None:
        """The embedder inside a wrapper. Another plugin's parameter that happens to be called so stays one."""
        inner = [
            p._replace(name=p.name.removeprefix(OF_BASE)) for p in variant.parameters if p.name.startswith(OF_BASE)
        ]
        for parameter in variant.parameters:
            if parameter.name == BASE and (variant.name in PAPER_NAMES or parameter.value in self._plugins):
                return Variant(parameter.value, tuple(inner))
        return None
