"""Which of compress's arguments go together."""

from collections.abc import Mapping
from typing import Any

from edgekit.core.errors import EdgekitError
from edgekit.core.settings import CAPTIONERS, METHOD_NAMES, STRENGTHS, Goal, first_flag, validated
from edgekit.tasks.captioning.settings import CaptionerSettings
from edgekit.tasks.mixture.settings import MIXTURE, MOST_STAGES, MixtureSettings
from edgekit.tasks.puppet.settings import FEWEST_LAYERS, PUPPET, PuppetSettings

BLOCK_NEEDS_SPARSITY = "--block needs --sparsity, the share of zeros in the 1x1 layers, such as 0.8"
_FOR_PRUNING = {*STRENGTHS, "weights", "block", "criterion", "patterns", "dense_epochs", "from_scratch", "int8"}
_FOR_PRUNED_MIXTURES = {"rate", "patterns", "sparsity", "block", "int8"}
_FOR_STAGES = {"speed_up", "channels", "input_scale"}
_FOR_OUTPUTS = {"decode", "score"}
# The methods that train a model of their own: its name, what to call it, and its options.
_OWN_MODELS = {
    "mixture": (MIXTURE, "a mixture", set(MixtureSettings.model_fields)),
    "puppet": (PUPPET, "a Puppet-CNN", {*PuppetSettings.model_fields, "complexity"}),
}


def check_arguments(given: Mapping[str, Any]) -> None:
    if (method := given.get("method", "pattern")) not in METHOD_NAMES:
        raise EdgekitError(f"unknown method {method!r}; there are {', '.join(METHOD_NAMES)}")
    # Conflicts are between values of the right types.
    if method == "puppet":
        validated(PuppetSettings, given)
    elif method == "mixture":
        validated(MixtureSettings, given)
    if conflict := find_conflict(given):
        raise EdgekitError(conflict)


def find_conflict(arguments: Mapping[str, Any]) -> str | None:
    given = {name for name, value in arguments.items() if value is not None}
    given -= {flag for flag in ("int8", "float16", "from_scratch", "bgr", "dense_encoder") if not arguments.get(flag)}
    method, is_captioner = arguments.get("method") or "pattern", arguments.get("model") in CAPTIONERS
    for name, (model, _, _) in sorted(_OWN_MODELS.items(), key=lambda item: item[0] != method):
        if (method == name) != (arguments.get("model") == model):
            return f"--method {name} and the model {model} go only with each other"
    if goals := given & set(Goal.model_fields):
        if is_captioner:
            return f"{first_flag(goals)} does not apply to a captioner"
        if method not in ("pattern", "channel"):
            return f"{first_flag(goals)} is for --method pattern or channel, or for no --method"
        if fixed := given & set(STRENGTHS):
            return f"{first_flag(goals)} chooses how much to prune, so leave out {first_flag(fixed)}"
    elif misplaced := given & {"device", "profile"}:
        return f"{first_flag(misplaced)} is for --target-ms and --max-drop"
    _, title, own = _OWN_MODELS.get(method, ("", "", set[str]()))
    for name, (_, _, options) in _OWN_MODELS.items():
        if misplaced := given & options - own - (set() if own or is_captioner else {"ignore_label"}):
            return f"{first_flag(misplaced)} is for --method {name}"
    of_others = {*_FOR_PRUNING, *CaptionerSettings.model_fields, *_FOR_OUTPUTS, "float16", "bgr", "resize"}
    if own and (misplaced := given & of_others - (_FOR_PRUNED_MIXTURES if method == "mixture" else set[str]())):
        return f"{first_flag(misplaced)} does not apply to {title}"
    if method == "puppet":
        return _puppet_conflict({name: arguments[name] for name in given & own})
    if arguments.get("library") == "paper" and arguments.get("patterns") not in (None, 4):
        return "--library paper has four shapes, so --patterns cannot change their number"
    if method == "mixture":
        return _mixture_conflict({name: arguments[name] for name in given})
    if is_captioner and (method == "channel" or given & _FOR_STAGES):
        return f"{first_flag(given & _FOR_STAGES or ['method channel'])} does not apply to a captioner"
    if method == "channel" and (misplaced := given & {"rate", "speed_up", "block", "patterns"}):
        return f"{first_flag(misplaced)} is for zeros; to remove channels too, give --channels in place of --method"
    if method == "channel" and {"channels", "sparsity"} <= given:
        return "for --method channel, --sparsity and --channels mean the same; leave out --method to have zeros too"
    if "speed_up" in given and (method != "pattern" or "sparsity" in given):
        return "--speed-up chooses the zeros of --method pattern, so it goes with no --sparsity"
    if method not in ("pattern", "channel") and "sparsity" not in given and not is_captioner:
        return f"--method {method} needs --sparsity, the share of weights to remove, such as 0.9"
    if "block" in given and not given & {"sparsity", "speed_up"} and not goals:
        return BLOCK_NEEDS_SPARSITY
    if method != "hard" and "criterion" in given:
        return "--criterion is for --method hard"
    if method != "pattern" and "rate" in given and not is_captioner:
        return f"--rate is for patterns; --method {method} goes by --sparsity"
    if "patterns" in given and ("dense_encoder" in given if is_captioner else method != "pattern"):
        return "--patterns is for --method pattern, or for a captioner's pruned encoder"
    if is_captioner and (misplaced := given & _FOR_OUTPUTS):
        return f"{first_flag(misplaced)} does not apply to a captioner"
    if is_captioner and "dense_encoder" in given and _prunes_encoder(arguments):
        return "--dense-encoder leaves the encoder unpruned, so it needs a --method for the decoder and no --rate"
    misplaced = given & ({"from_scratch"} if is_captioner else set(CaptionerSettings.model_fields))
    if misplaced:
        return f"{first_flag(misplaced)} is for {'classifiers' if is_captioner else 'captioners'}"
    return None


def _prunes_encoder(arguments: Mapping[str, Any]) -> bool:
    method = arguments.get("method") or (arguments.get("sparsity") and "pattern")
    return method == "pattern" or arguments.get("rate") is not None


def _mixture_conflict(given: Mapping[str, Any]) -> str | None:
    if given.get("depth", 0) > MOST_STAGES:
        return f"a mixture's --depth is at most {MOST_STAGES}"
    if "patterns" in given and "rate" not in given:
        return "for a mixture, --patterns needs --rate"
    return BLOCK_NEEDS_SPARSITY if "block" in given and "sparsity" not in given else None


def _puppet_conflict(given: Mapping[str, Any]) -> str | None:
    options = PuppetSettings.model_construct(**given)
    if options.width % 8:
        return "a Puppet-CNN's --width must be a multiple of 8"
    if options.backbone != "plain" and ("depth" in given or given.get("adapt_depth")):
        return f"--backbone {options.backbone} has a fixed depth"
    if options.depth is not None and options.depth < (least := FEWEST_LAYERS + options.levels // 2):
        return f"--depth is the middle level's, so with --levels {options.levels} it must be at least {least}"
    return None
