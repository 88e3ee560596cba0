"""Every use of another library's private API, and every patch that holds for the whole process.

Each has its reason here and a test in tests/test_compat.py that fails when the library changes.
Libraries are imported inside the functions, since every layer may import this module.
"""

import contextlib
import dataclasses
import functools
import os
import pkgutil
import signal
import struct
import threading
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import torch


def _private(name: str, purpose: str) -> Any:
    """The object "module:attribute", for which there is no substitute."""
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError) as error:
        library = name.partition(".")[0]
        raise ValueError(
            f"The installed {library} lacks {name}, which spacy_dpstruct needs to {purpose}. "
            f"Install an earlier {library}, or a later spacy_dpstruct."
        ) from error


# spaCy


def projectivize(heads: list[int | None]) -> list[int | None]:
    """Lift crossing arcs as spaCy's own parser does. A root is its own head, and None is unknown."""
    lift = _private("spacy.pipeline._parser_internals.nonproj:projectivize", "lift crossing arcs")
    return lift(heads, [""] * len(heads))[0]


def array_attrs(doc: Any) -> tuple[int, ...]:
    """The columns that `Span.as_doc` copies. Given them, it does not read the whole Doc for each span."""
    from spacy.attrs import IDS

    if hasattr(doc, "_get_array_attrs"):
        return doc._get_array_attrs()
    names = "LENGTH SPACY ORTH NORM TAG HEAD DEP ENT_IOB ENT_TYPE ENT_KB_ID ENT_ID LEMMA MORPH POS SENT_START"
    return tuple(IDS[name] for name in names.split())


def describe_by_component(nlp: Any) -> None:
    """Have a `Language` ask each component for its `spacy_meta`, a dict of fields of its factory's meta.

    spaCy keeps what a component assigns, and its score weights, by factory; ours depend on the target.
    The patch is a method on this one object. Should spaCy stop calling it, the factory's values hold.
    """
    nlp.get_pipe_meta = functools.partial(_get_pipe_meta, nlp)


def _get_pipe_meta(nlp: Any, name: str) -> Any:
    meta = type(nlp).get_pipe_meta(nlp, name)
    return dataclasses.replace(meta, **getattr(dict(nlp.components).get(name), "spacy_meta", {}))


@functools.cache
def source_with_encoders() -> None:
    """Make `add_pipe(NAME, source=...)` give a listener its own encoder, where the source's meta asks for it.

    spaCy would hand the component the vectors of the other pipeline's encoder, and has no hook on sourcing.
    As no factory runs, this is also where the new pipeline learns to `describe_by_component`.
    """
    from spacy.language import Language

    create = Language.create_pipe_from_source

    @functools.wraps(create)
    def with_encoder(nlp: Any, source_name: str, source: Any, **options: Any) -> Any:
        if isinstance(source, Language) and source.meta.get("source_with_encoder"):
            for name, pipe in source.components:
                is_left = all(pipe is not own for _, own in nlp.components)
                if is_left and source_name in getattr(pipe, "listening_components", ()):
                    source.replace_listeners(name, source_name, ["model.tok2vec"])
        created = create(nlp, source_name, source, **options)
        if hasattr(created[0], "spacy_meta"):
            describe_by_component(nlp)
        return created

    Language.create_pipe_from_source = with_encoder  # type: ignore[method-assign, assignment]


def span_characters(group: Any) -> list[tuple[int, int, int, int, int]]:
    """The id, knowledge-base id, label, and first and last character offset of each span in a group.

    After `retokenize`, spaCy refuses to hand out a span whose tokens reach past the Doc's end. Only the
    group's bytes still hold it.
    """
    import srsly

    spans: Any = srsly.msgpack_loads(group.to_bytes())
    try:
        return [struct.unpack(">QQQ8xll", span) for span in spans["spans"]]
    except (KeyError, struct.error):
        return [(span.id, span.kb_id, span.label, span.start_char, span.end_char) for span in group]


@functools.cache
def follow_merging_components(mend: Callable[[Any], Any]) -> None:
    """Make spaCy's `merge_entities`, `merge_noun_chunks` and `merge_subtokens` call `mend` on their result.

    They leave span groups pointing at the old tokens, and spaCy has no hook on retokenizing.
    """
    from spacy.util import registry

    for name in ("merge_entities", "merge_noun_chunks", "merge_subtokens"):
        if name in registry.factories:
            registry.factories.register(name, func=_mending_factory(registry.factories.get(name), mend))


def _mending_factory(factory: Callable[..., Any], mend: Callable[[Any], Any]) -> Callable[..., Any]:
    @functools.wraps(factory)  # spaCy checks a config against the signature
    def make(*arguments: Any, **options: Any) -> Callable[..., Any]:
        return functools.partial(_then, factory(*arguments, **options), mend)

    return make


def _then(component: Callable[..., Any], mend: Callable[[Any], Any], doc: Any, **options: Any) -> Any:
    return mend(component(doc, **options))


# These three make our commands treat --code, overrides and a faulty config exactly as `spacy train` does.


def import_code(path: Path | None) -> None:
    if path is not None:
        _private("spacy.cli._util:import_code", "read --code")(path)


def parse_config_overrides(arguments: list[str]) -> dict[str, Any]:
    return _private("spacy.cli._util:parse_config_overrides", "read a config's overrides")(arguments)


def show_validation_error(path: Path, hint_fill: bool) -> contextlib.AbstractContextManager[None]:
    show = _private("spacy.cli._util:show_validation_error", "explain a config's errors")
    return show(path, hint_fill=hint_fill)


# torch and srsly


def has_fast_bfloat16(device: "torch.device") -> bool:
    """Whether the device multiplies in bfloat16 itself. Emulation is slower than float32.

    Torch has no public way to ask this of a CPU in every release that we support.
    """
    import torch

    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()


def in_function_transform() -> bool:
    """Whether `torch.func.grad`, `vmap` or the like is running. Torch has no public way to ask."""
    import torch

    return torch._C._are_functorch_transforms_active()


@contextlib.contextmanager
def shapes_only() -> Iterator[None]:
    """Modules built under this lie on the meta device, and skip their random initialisation.

    On that device these operations would import torch's compiler, which takes as long as importing spaCy.
    Any other operation works as usual.
    """
    import torch

    class SkipValues(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
            name, kwargs = getattr(func, "__name__", ""), kwargs or {}
            first = args[0] if args else kwargs.get("tensor")
            is_scaling = name in ("div", "mul") and isinstance(args[-1], int | float)
            if (name == "normal_" or is_scaling) and first.is_meta and first.is_floating_point():
                return first
            return (torch.empty if name == "randn" else func)(*args, **kwargs)

    with torch.device("meta"), SkipValues():
        yield


@functools.cache
def prepare_for_workers() -> None:
    """What `nlp.pipe(n_process=2)` needs from a process that has one of our components."""
    import srsly
    import torch

    # A forked worker would wait for ever for the OpenMP threads that only its parent has.
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=lambda: torch.set_num_threads(1))
    with contextlib.suppress(AttributeError):  # which costs only speed
        for registry in (srsly.msgpack_encoders, srsly.msgpack_decoders):
            _remember_hooks(registry)


def _remember_hooks(registry: Any) -> None:
    """srsly looks for its hooks among all entry points and registered functions, for every message.

    A Doc with confidences is packed and unpacked three times, so the search would cost a worker its gain.
    """
    import catalogue

    search = registry.get_all
    seen, hooks = catalogue.REGISTRY.copy(), search()

    def get_all() -> dict[str, Any]:
        nonlocal seen, hooks
        if seen != catalogue.REGISTRY:
            hooks, seen = search(), catalogue.REGISTRY.copy()
        return hooks.copy()

    registry.get_all = get_all


# Ray


def staying_local() -> contextlib.AbstractContextManager[Any]:
    """Ray started under this listens on loopback only, and contacts nothing. Call it before importing Ray."""
    from unittest import mock

    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # despite its name, it holds on every system
    # Even with the dashboard and usage reports off, this server would query cloud metadata services.
    _private("ray._private.node:Node.start_api_server", "keep a private Ray off the network")
    return mock.patch("ray._private.node.Node.start_api_server")


# Numba


@contextlib.contextmanager
def uninterrupted() -> Iterator[None]:
    """Hold back a first Ctrl-C until the block ends. A second one goes through.

    Numba fills its registries as it is imported and as it compiles, and cannot resume where it was stopped.
    """
    usual = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(usual):
        yield
        return
    held = []

    def hold(*interrupt: Any) -> None:
        held.append(interrupt)
        signal.signal(signal.SIGINT, usual)

    signal.signal(signal.SIGINT, hold)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)
        if held:
            usual(*held[0])


def without_reference_counts() -> dict[str, bool]:
    """An option for `numba.njit`. Kernels allocate nothing, so counting would only slow them."""
    with contextlib.suppress(ImportError, AttributeError):
        if hasattr(pkgutil.resolve_name("numba.core.cpu:CPUTargetOptions"), "_nrt"):
            return {"_nrt": False}
    return {}


def cache_on_disk(dispatcher: Any, sources: str, on_miss: Callable[[], None]) -> None:
    """Keep what a Numba function compiles, under `sources`, a digest of all the code that goes into it.

    on_miss: called before each compilation, which it may prevent by raising.
    """
    cache, compile_ = None, dispatcher.compile
    with contextlib.suppress(RuntimeError):  # no folder is writable, so each process compiles for itself
        if (kind := _kernel_cache()) and hasattr(dispatcher, "_cache"):
            cache = dispatcher._cache = kind(dispatcher.py_func)
            cache.sources, cache.on_miss = sources, on_miss

    def compile_whole(signature: Any) -> Any:
        if cache is None:
            on_miss()
        with uninterrupted():
            return compile_(signature)

    dispatcher.compile = compile_whole


@functools.cache
def _kernel_cache() -> Any:
    """Numba's cache class, changed in five ways; None where it is no longer as we know it."""
    try:
        from numba.core import caching

        base: Any = caching.FunctionCache
        base_files, base_locator = base._impl_class, caching.UserProvidedCacheLocator
        locators, index_key, load = base_files._locator_classes, base._index_key, base._load_overload
    except (ImportError, AttributeError):
        warnings.warn("With this Numba, spacy_dpstruct cannot keep compiled kernels on disk.", stacklevel=2)
        return None

    class Locator(base_locator):  # type: ignore[valid-type,misc]
        def ensure_cache_path(self) -> None:
            # Numba would pass over a NUMBA_CACHE_DIR that is filled but read-only, as in many containers.
            if not os.path.isdir(self.get_cache_path()):
                super().ensure_cache_path()

    class Files(base_files):  # type: ignore[valid-type,misc]
        _locator_classes = (Locator, *locators)

    class Cache(base):
        _impl_class = Files

        def _index_key(self, sig: Any, codegen: Any) -> Any:
            # Numba watches only a kernel's own file, and would keep code inlined from an older neighbour.
            return index_key(self, sig, codegen), self.sources

        def load_overload(self, sig: Any, target_context: Any) -> Any:
            # Numba would first set up its whole compiler, for half a second; these kernels need none of it.
            with contextlib.suppress(Exception):  # unpickling a damaged file can raise anything
                if (found := load(self, sig, target_context)) is not None:
                    return found
            return self.on_miss()

        def save_overload(self, sig: Any, data: Any) -> None:
            with contextlib.suppress(OSError):  # a full disk costs the next process time, not this its result
                try:
                    super().save_overload(sig, data)
                except OSError:
                    raise
                except Exception:  # a damaged index, which saving reads first
                    self.flush()
                    super().save_overload(sig, data)

    return Cache
