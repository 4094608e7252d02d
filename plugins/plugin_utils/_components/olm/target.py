"""Which catalog, channel and release to subscribe to.

A catalog describes only the newest release of each channel, its head. Every release of the operator has a skipRange
over all earlier ones, so an upgrade goes straight to the head as well.
"""

from __future__ import annotations

from typing import TypedDict

from ....module_utils._kube.api.client import Object
from ....module_utils._kube.olm.bundle import PACKAGE, Bundle
from ....module_utils._kube.olm.objects import Live, Target
from ....module_utils._shared.versions import numbers
from ..._model.findings import Blocked, Finding, some
from ..._settings.settings import Settings
from ..release_spec import PINNED_VERSION

USUAL_CATALOG = "certified-operators"
USE_HELM = "Or install by Helm: gpu_olm_install=never."


class Channel(TypedDict):
    head: Bundle
    entries: list[str]


class Offer(TypedDict):
    catalog: str
    namespace: str
    default_channel: str | None
    channels: dict[str, Channel]


def unavailable(message: str, fix: str) -> Blocked:
    return Blocked(Finding("olm_unavailable", message, fix))


def no_catalog(survey: Object) -> Blocked:
    if problem := survey["offers_problem"]:
        fix = f"Run again once the Deployment packageserver is available. {USE_HELM}"
        return unavailable(f"OLM's catalogs cannot be read: {problem}", fix)
    fix = f"Add a CatalogSource that has it, such as a mirror of {USUAL_CATALOG}, and wait until it is READY."
    return unavailable(f"No catalog offers {PACKAGE}.", f"{fix} {USE_HELM}")


def choose(settings: Settings, survey: Object) -> tuple[Target, bool]:
    """The second says whether the bundle is that release's own, and not its channel's head in its place."""
    live: Live = survey["live"]
    installed = live["installed"]
    subscribed: Object = next((found["spec"] for found in live["subscriptions"]), {})
    asked = settings.operator_version and f"{PACKAGE}.v{settings.operator_version.removeprefix('v')}"
    channel = settings.olm.channel or subscribed.get("channel")
    stays = installed if installed and asked in (None, installed["csv"]) else None
    is_elsewhere = settings.olm.catalog not in (None, subscribed.get("source")) or channel != subscribed.get("channel")

    def target(catalog: str, namespace: str, name: str | None, bundle: Bundle) -> Target:
        return Target(catalog=catalog, catalog_namespace=namespace, channel=name, bundle=bundle, is_pinned=bool(asked))

    if stays and not is_elsewhere:
        return target(subscribed["source"], subscribed["sourceNamespace"], channel, stays), True
    offer = _offer(settings, survey, subscribed.get("source"))
    channels = _channels(settings, offer)
    if stays:
        name = channel if channel in channels else _holding(stays["csv"], offer, channels)
        return target(offer["catalog"], offer["namespace"], name, stays), True

    csv = asked or subscribed.get("startingCSV") or channels[_usual(offer, channels, channel)]["head"]["csv"]
    if installed and numbers(csv) < numbers(installed["csv"]):
        message = f"{installed['csv']} is installed, and OLM cannot go back to {settings.operator_version}."
        raise unavailable(message, f"Set gpu_operator_version to v{installed['version']} or later, or unset it.")
    if heads := [name for name, found in channels.items() if found["head"]["csv"] == csv]:
        # A release's own channel, such as v26.7, sorts after stable.
        name = channel if channel in heads else max(heads)
        return target(offer["catalog"], offer["namespace"], name, channels[name]["head"]), True
    name = _holding(csv, offer, channels)
    head = channels[name]["head"]
    take_head = f"Set gpu_operator_version=v{head['version']}."
    if installed:
        raise unavailable(f"OLM upgrades only to the newest release of a channel, which {csv} is not.", take_head)
    if settings.image_check == "strict":
        message = f"{offer['catalog']} lists images only for each channel's newest release, and so not for {csv}."
        raise unavailable(message, f"{take_head} Or install it unchecked, with gpu_image_check=warn. {USE_HELM}")
    borrowed = head.copy()
    borrowed["csv"], borrowed["version"] = csv, csv.removeprefix(f"{PACKAGE}.v")
    return target(offer["catalog"], offer["namespace"], name, borrowed), False


def _offer(settings: Settings, survey: Object, subscribed: str | None) -> Offer:
    offers: dict[str, Offer] = {offer["catalog"]: offer for offer in survey["offers"]}
    if not offers:
        raise no_catalog(survey)
    name = settings.olm.catalog or subscribed or (next(iter(offers)) if len(offers) == 1 else USUAL_CATALOG)
    if name in offers:
        return offers[name]
    is_named = settings.olm.catalog or subscribed
    message = f"The catalog {name} does not offer {PACKAGE}." if is_named else f"Several catalogs offer {PACKAGE}."
    raise unavailable(message, f"Set gpu_olm_catalog to one that does: {some(sorted(offers))}.")


def _channels(settings: Settings, offer: Offer) -> dict[str, Channel]:
    """Those that may be used, the newest first."""
    channels = dict(sorted(offer["channels"].items(), key=lambda item: numbers(item[1]["head"]["csv"]), reverse=True))
    if not (name := settings.olm.channel):
        return channels
    if name not in channels:
        message = f"The catalog {offer['catalog']} has no channel {name} of {PACKAGE}."
        raise unavailable(message, f"Set gpu_olm_channel to one of {some(list(channels))}, or unset it.")
    return {name: channels[name]}


def _usual(offer: Offer, channels: dict[str, Channel], subscribed: str | None) -> str:
    """Without a version, the series whose rules are known outranks the catalog's default."""
    pinned = "v{}.{}".format(*numbers(PINNED_VERSION))
    return next(name for name in (subscribed, pinned, offer["default_channel"], *channels) if name in channels)


def _holding(csv: str, offer: Offer, channels: dict[str, Channel]) -> str:
    """Of the channels that have the release, the one that leads least far."""
    names = [name for name, found in channels.items() if csv in (*found["entries"], found["head"]["csv"])]
    if not names:
        where = f"channel {next(iter(channels))}" if len(channels) == 1 else "channels"
        heads = list(dict.fromkeys(f"v{found['head']['version']}" for found in channels.values()))
        message = f"The catalog {offer['catalog']} does not have {csv} in its {where}."
        raise unavailable(message, f"Set gpu_operator_version to one of {some(heads)}. {USE_HELM}")
    return min(sorted(names, reverse=True), key=lambda name: numbers(channels[name]["head"]["csv"]))
