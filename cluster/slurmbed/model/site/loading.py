"""`Cluster(site=...)`: a site's folder as the options of a cluster."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from slurmbed.base import progress
from slurmbed.model.site import (
    capture_gaps,
    capture_model,
    capture_options,
    exported,
    model,
    privacy,
    scaling,
)
from slurmbed.model.site.notes import UnusableSite
from slurmbed.model.site.reader import MAIN, Site
from slurmbed.model.site.syntax import Pair
from slurmbed.model.spec.base import words
from slurmbed.report.finding import Finding


def expand(options: Mapping[str, Any]) -> dict[str, Any]:
    """Replace `site` among resolved options with its model. A number of `nodes` is the budget."""
    own = dict(options)
    site_options = capture_options.with_capture(own.pop("site"))
    own = capture_options.with_release(own, site_options)
    if isinstance(own.get("nodes"), int):
        site_options = site_options.model_copy(update={"max_nodes": own.pop("nodes")})
    site = model.read(site_options, own)
    features = words(own.get("features", ()))
    contained = model.contain(site, site_options, features=features)
    # The model would leave these out, and tests would pass on a site that cannot start.
    hidden = [finding for finding in contained.findings if finding.severity == "error"]
    fix = "`slurmbed rehearse` says more."
    hidden += [
        Finding.at(pair, "error", f"Slurm cannot read {pair.raw!r}", fix) for pair in _stray(site)
    ]
    omitted = exported.read_exports(site, site_options).omitted
    hidden += [lacking.finding(site_options) for lacking in omitted if lacking.kind == "qos"]
    if hidden:
        text = privacy.censor_for([(site, site_options)]).text
        raise UnusableSite(*(replace(fault, message=text(fault.message)) for fault in hidden))
    for gap in capture_gaps.find(site, site_options, comparing=False):
        if gap.doubt:
            progress.say(gap.subject)
    scale = partial(capture_model.scale, site) if site_options.capture else model.scale
    scaled = scale(contained, site_options, power="power" in features)
    return privacy.with_privacy(site, site_options, scaled.with_options(own))


def _stray(site: Site) -> list[Pair]:
    """Return the text that is no setting, and settings that are not alone on their line."""
    return [
        pair
        for line in site.confs[MAIN]
        for index, pair in enumerate(line)
        if not pair.key or (index and line[0].name not in scaling.RECORDS)
    ]
