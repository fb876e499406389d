"""Builds a version from its settings, with the prompts and tools that a tree of files holds."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from backslide.cases.files import relative_name
from backslide.cases.fixtures import Fixture
from backslide.cases.references import SCHEME
from backslide.core.errors import UsageError
from backslide.core.files import parse_data
from backslide.core.providers import RUN_FROM_FILES
from backslide.core.tree import Tree
from backslide.core.types import Message, Tool
from backslide.core.version import Feature, FrontMatter, ModelSpec, Prompt, Version
from backslide.prompts.named import Absent
from backslide.prompts.read import read_prompt
from backslide.prompts.requests import placed
from backslide.prompts.settings import FeatureSettings, Tools, as_tools, read_tools
from backslide.suite.sections.model import model_name, renamed
from backslide.suite.settings import Overrides, SuiteSettings

FEATURE_KEYS = ("prompt", "user_prompt", "template", "tools")
NO_MODEL = ModelSpec("")


def version_in(
    tree: Tree, settings: SuiteSettings, files: Mapping[str, FeatureSettings], flags: Overrides
) -> Version:
    """The version that the suite's settings, and those of its case files, describe.

    A commit may lack a prompt that is there today, which `absent` then names.
    """
    absent = {}

    def feature(name: str, own: FeatureSettings) -> Feature:
        try:
            return feature_from(own, tree)
        except Absent as missing:
            if not tree.sha:
                raise
            absent[name] = missing.name
            return Feature()

    shared, features = feature("", settings), {}
    inherits_absent = absent.pop("", None)
    for name, own in files.items():
        has_own = inherits_absent or any(getattr(own, key) is not None for key in FEATURE_KEYS)
        found = feature(name, inheriting(own, settings)) if has_own else shared
        if (found := own.feature(found) if isinstance(own, Fixture) else found) != shared:
            features[name] = found
    model = _suites_model(settings, flags)
    for one in (shared, *features.values()):
        model = model or _prompts_model(one, flags)
    fixture = next((own for own in files.values() if isinstance(own, Fixture)), None)
    if fixture and not model:
        model = fixture.model(settings, flags.base_url)
    if swap := tree.flags.get("swap", flags.swap):
        model = _swapped(model or NO_MODEL, swap)
    return Version(tree.label, model or NO_MODEL, shared, features, tree=tree, absent=absent)


def inheriting(own: FeatureSettings, suite: FeatureSettings) -> FeatureSettings:
    """A case file's prompts and tools, with the suite's where it names none."""
    missing = (key for key in FEATURE_KEYS if getattr(own, key) is None)
    return own.model_copy(update={key: getattr(suite, key) for key in missing})


def feature_from(settings: FeatureSettings, tree: Tree) -> Feature:
    def prompt(name: str) -> Prompt:
        name = relative_name(tree.root / name, tree.root)
        return read_prompt(name, tree.text, settings.template or "")

    user = prompt(settings.user_prompt) if settings.user_prompt else ()
    if [file.message for file in user] == [Message("user", "")]:
        user = (replace(user[0], message=None),)
    if user[1:] or any(file.is_chat for file in user):
        raise UsageError(f'{settings.user_prompt} is a chat, and belongs under "prompt"')
    system = tuple(file for name in settings.prompt or () for file in prompt(name))
    feature = Feature(system, user[0] if user else None, _tools(settings.tools or (), tree))
    for file in feature.listed:
        if file.front not in (None, FrontMatter(), feature.front):
            raise UsageError(f"{file.path}: only one prompt may set the model, tools or inputs")
    wanted = feature.front.named_tools if feature.front else ()
    if missing := [name for name in wanted if name not in {tool.name for tool in feature.tools}]:
        raise UsageError(
            f'{system[0].path} names the tool {missing[0]}. Define it in the suite, in "tools".'
        )
    return feature


def _tools(written: Tools | str, tree: Tree) -> tuple[Tool, ...]:
    if not isinstance(written, str):
        return as_tools(written)
    if (text := tree.text(name := written.removeprefix(SCHEME))) is None:
        raise Absent(name, f"tools: {name}: there is no such file")
    return read_tools(parse_data(text, name))


def _suites_model(settings: SuiteSettings, flags: Overrides) -> ModelSpec | None:
    model = settings.model.spec if settings.model else None
    if flags.model and not settings.kind:
        model = renamed(model, flags.model)
    if model and flags.base_url:
        model = replace(model, base_url=flags.base_url)
    if model and settings.share and model.provider in RUN_FROM_FILES:
        model = replace(model, options={"share": settings.share, **model.options})
    if model and settings.python and model.provider == "python":
        model = replace(model, options={"python": settings.python, **model.options})
    return model


def _swapped(model: ModelSpec, written: Sequence[str]) -> ModelSpec:
    if not model.is_tapped:
        raise UsageError(
            "--swap needs a `python:` or `command:` model with its tap on; see --model"
        )
    swaps = {old: new for old, _, new in (one.partition("=") for one in written)}
    if not (all(swaps) and all(swaps.values())) or len(swaps) < len(written):
        raise UsageError("--swap takes OLD=NEW, once for each model that the application asks")
    return replace(model, swaps=swaps)


def _prompts_model(feature: Feature, flags: Overrides) -> ModelSpec | None:
    """The model that a prompt's front matter names."""
    if not (feature.front and feature.front.model):
        return None
    try:
        name = model_name(feature.front.model)
    except ValueError as error:
        problem = f'{error} Set "model" in the suite file.'
        raise UsageError(f"{feature.listed[0].path}: model: {problem}") from None
    return ModelSpec(name, flags.base_url, from_prompt=True)


def needs_query(feature: Feature) -> bool:
    """False where the prompts write the user's message from other variables."""
    used = placed(feature)
    is_chat = any(file.is_chat for file in feature.system)
    return "query" in used or not (feature.user or (is_chat and used))
