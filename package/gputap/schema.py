"""The types of gputap's JSON. docs/report.md, diff.md, whatif.md and agents.md explain the keys.

This is the one schema. tests/cli/test_schema.py holds real output to it, key by key, and
tools/typescript_schema.py makes the viewer's types from it: run that after a change here.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal, TypedDict

if TYPE_CHECKING:
    from typing_extensions import NotRequired


class Line(TypedDict):
    file: str | None
    line: int | None
    function: str | None


class Site(Line):
    library_line: NotRequired[Line]
    range: str | None


class Owner(TypedDict):
    pid: int | None
    rank: int | None


class Host(TypedDict):
    state: str | None
    system_call: str | None


class Spread(TypedDict):
    mean_ns: int | None
    median_ns: int | None
    p99_ns: int | None
    min_ns: int | None
    max_ns: int | None


class Counters(TypedDict):
    sm_active: float | None
    sm_occupancy: float | None
    tensor_active: float | None
    dram_active: float | None
    cannot_tell: str | None


class Finding(Site):
    id: str
    title: str
    evidence: str
    advice: str
    gain_ns: int
    gain_share: float
    expected_share: float | None
    gain_bytes: NotRequired[int]
    gain_is_upper_bound: bool
    minor: bool
    start_ns: int | None
    end_ns: int | None
    gpus: list[int]


class Work(Site):
    name: str
    short_name: str
    stream: int
    duration_ns: int | None


class Thread(Owner, Host):
    tid: int
    name: str | None
    stack: list[Line]
    stack_left_out: NotRequired[int]


class Incident(Owner, Site, Host):
    kind: str
    detail: str
    start_ns: int
    duration_ns: int
    sampled_ns: int
    longest_work: Work | None
    unfinished: list[Work]
    unfinished_left_out: NotRequired[int]
    threads: list[Thread]
    threads_left_out: NotRequired[int]


class StandstillGroup(Site, Host):
    doing: str
    processes: list[Owner]
    call: str | None
    collective: str | None


class Standstill(TypedDict):
    kind: str
    duration_ns: int
    groups: list[StandstillGroup]
    groups_left_out: NotRequired[int]


class ProcessSteps(TypedDict):
    count: int
    median_ns: int | None
    source: str | None


class Process(TypedDict):
    pid: int
    rank: int | None
    inner_pid: int | None
    world_size: int | None
    host: str | None
    command: str | None
    properties: dict[str, str]
    notices: list[str]
    release: str | None
    job_exited: bool
    dropped: int
    traced_ns: int | None
    steps: ProcessSteps


class Split(TypedDict):
    total_ns: int
    compute_ns: int
    exposed_comm_ns: int
    exposed_copy_ns: int
    idle_ns: int
    idle: dict[str, int]


class CounterTrack(TypedDict):
    unit: str
    mean: float
    min: float
    max: float


class Alignment(TypedDict):
    clock_offset_ns: int
    clock_error_ns: int
    collectives: int
    arrived_last: int
    waited_ns: int


class Gpu(Owner):
    device: int
    name: str | None
    uuid: str | None
    sm_count: int | None
    kernel_count: int
    kernel_ns: int
    span_ns: int
    busy_ns: int
    idle_ns: int
    compute_ns: int
    comm_ns: int
    overlap_ns: int
    copy_ns: int
    copy_overlap_ns: int
    split: Split | None
    median_step: Split | None
    normal_steps: Split | None
    slow_steps: Split | None
    counters: dict[str, CounterTrack]
    alignment: Alignment | None


class Step(TypedDict):
    start_ns: int
    duration_ns: int
    work_ns: int
    gpu_start_ns: int
    gpu_duration_ns: int
    slow: bool
    kind: NotRequired[str]
    batch_size: NotRequired[int]
    tokens: NotRequired[int | None]
    waiting_ns: NotRequired[int]
    counters: NotRequired[Counters]


class KindTime(TypedDict):
    kind: str
    gpu_ns: int


class StepKind(Spread):
    name: str
    count: int
    batch_size: float | None
    tokens: int | None
    ns_per_token: float | None
    between_ns: int
    of_peak_bandwidth: float | None
    bandwidth_from: str | None
    split: Split | None
    kinds: list[KindTime]


class Steps(Spread):
    count: int
    on_gpu: Spread
    source: str | None
    untraced_ns: int | None
    certain: bool | None
    kinds: list[StepKind]
    list: NotRequired[list[Step]]
    list_left_out: NotRequired[int]


class KindRow(TypedDict):
    kind: str
    count: int
    gpu_ns: int


class ModuleRow(TypedDict):
    name: str
    path: str
    depth: int
    count: int
    count_is_estimate: bool
    gpu_ns: int
    self_gpu_ns: int
    backward_gpu_ns: int


class LayerKernel(TypedDict):
    name: str
    short_name: str
    kind: str
    mean_ns: int
    counters: NotRequired[Counters]
    captured: NotRequired[Site]
    inferred: NotRequired[Site]


class Layer(TypedDict):
    count: int
    gpu_ns: int
    kernels: list[LayerKernel]


class InferredLine(Site):
    gpu_ns: int


class GraphRow(Site, Spread):
    replays: int
    kernels: int
    copies: int
    gpu_ns: int
    gaps_ns: int
    captured_ns: int
    kinds: list[KindTime]
    layer: Layer | None
    inferred_lines: list[InferredLine]


class CompiledKernel(Site):
    name: str
    count: int
    gpu_ns: int
    operators: list[str]
    inputs: list[str]
    source_file: str
    source_line: int


class Rates(TypedDict):
    flops_per_second: float | None
    bytes_per_second: float | None
    of_roof: float | None
    roof: str | None
    lost_ns: int | None


class OperatorRow(Site, Rates):
    name: str
    shapes: list[object]
    type: str | None
    count: int
    gpu_ns: int
    flops: float | None
    bytes: float | None


class Efficiency(TypedDict):
    flops: float | None
    flops_per_second: float | None
    mfu: float | None
    covered: float
    matrix_covered: float
    of_roof: float | None
    operators: list[OperatorRow]
    operators_left_out: NotRequired[int]


class KernelRow(Site, Rates):
    name: str
    short_name: str
    count: int
    total_ns: int
    mean_ns: int
    median_ns: int
    p99_ns: int
    min_ns: int
    max_ns: int
    occupancy: float | None
    occupancy_limit: str | None
    grid: list[int] | None
    block: list[int] | None
    registers: int | None
    shared_bytes: int | None
    local_bytes: int | None
    library: str | None
    communication: bool
    kind: str
    counters: NotRequired[Counters]


class Verdict(TypedDict):
    id: str
    text: str
    advice: str


class Fact(TypedDict):
    section: str
    id: str
    label: str
    value: float
    text: str


class HotSpot(TypedDict):
    offset: NotRequired[int]
    sass: NotRequired[str | None]
    file: str | None
    line: int | None
    source: str | None
    samples: int
    stalls: dict[str, float]


class Profile(Site):
    name: str
    short_name: str
    kind: str
    pid: int
    device: int
    verdict: str
    verdicts: list[Verdict]
    metrics: dict[str, float]
    stalls: dict[str, float]
    grid: NotRequired[list[int]]
    block: NotRequired[list[int]]
    registers: NotRequired[int]
    shared_bytes: NotRequired[int]
    passes: NotRequired[int]
    pause_ns: NotRequired[int]
    sections: NotRequired[list[Fact]]
    samples: NotRequired[int]
    share: NotRequired[float]
    lines: NotRequired[list[HotSpot]]
    instructions: NotRequired[list[HotSpot]]


class LineRow(Line, Rates):
    count: int
    gpu_ns: int
    counters: NotRequired[Counters]
    library_lines: NotRequired[list[LineRow]]
    library_lines_left_out: NotRequired[int]


class Gap(Site, Host):
    cause: str
    call: str | None
    count: int
    total_ns: int
    longest_ns: int | None
    longest_start_ns: int


class CopyRow(TypedDict):
    kind: str
    source: str
    destination: str
    count: int
    bytes: int
    total_ns: int
    exposed_ns: int
    bytes_per_second: float | None


class CollectiveRow(TypedDict):
    kind: str | None
    bytes: int | None
    type: str | None
    group: str | None
    group_size: int | None
    count: int
    total_ns: int
    exposed_ns: int
    matched: int
    wait_ns: int | None
    transfer_ns: int | None
    skew_ns: int | None
    algorithm_bytes_per_second: float | None
    bus_bytes_per_second: float | None


class CallRow(TypedDict):
    name: str
    count: int
    total_ns: int
    max_ns: int


class Latency(Spread):
    count: int


class RangeRow(TypedDict):
    name: str
    domain: str | None
    kind: str
    count: int
    host_ns: int
    gpu_ns: int
    self_gpu_ns: int
    counters: NotRequired[Counters]


class LibraryRow(TypedDict):
    name: str
    count: int
    gpu_ns: int


class Pool(Owner):
    device: int
    allocator: str
    peak_bytes: int
    time_ns: int
    reserved_bytes: int | None
    is_growth: bool


class AllocationRow(Line):
    allocator: str
    count: int
    bytes: int
    largest_bytes: int


class MemoryLevels(TypedDict):
    allocated_bytes: int
    reserved_bytes: int | None
    gpu_used_bytes: int | None
    gpu_total_bytes: int | None


class Peak(MemoryLevels):
    pool: int


class Holder(Site):
    module: str | None
    role: str
    bytes: int
    blocks: int | None


class ModuleHolder(TypedDict):
    path: str
    bytes: int
    blocks: int


class OutOfMemory(Owner, Site, MemoryLevels):
    device: int | None
    time_ns: int
    count: int
    requested_bytes: int
    stack: list[Line]
    holders: list[Holder]


class Memory(TypedDict):
    peak_bytes: int | None
    peak: Peak | None
    at_peak: list[Holder]
    modules: list[ModuleHolder]
    out_of_memory: list[OutOfMemory]
    out_of_memory_left_out: NotRequired[int]
    pools: list[Pool]
    pools_left_out: NotRequired[int]
    lines: list[AllocationRow]
    lines_left_out: NotRequired[int]


class Quality(TypedDict):
    complete: bool
    dropped: int
    unfinished: int
    kernels_with_stack: float
    gpu_time_with_line: float
    gpu_time_with_own_line: float
    gpu_time_with_inferred_line: float
    gpu_time_on_replay_call: float
    release: str | None
    job_exited: bool
    entered: bool | None
    estimated_cost: float | None
    longest_pause_ns: int | None
    notices: list[str]


class PathPart(TypedDict):
    part: str
    on_host: bool
    step_ns: int
    share: float


class PathLine(Site):
    part: str
    on_host: bool
    step_ns: int
    share: float


class PathProcess(Owner):
    step_ns: int
    share: float


class Path(TypedDict):
    parts: list[PathPart]
    lines: list[PathLine]
    processes: list[PathProcess]


class Replay(TypedDict):
    steps: int
    measured_ns: int | None
    replayed_ns: int | None
    measured_mean_ns: int | None
    replayed_mean_ns: int | None
    withheld: str | None
    notes: list[str]


class CriticalPath(Path):
    replay: Replay


class FindingsTogether(TypedDict):
    expected_share: float
    ids: list[str]


class Report(TypedDict):
    """`gputap report --json`"""

    schema: int
    start_ns: int
    duration_ns: int
    incidents: list[Incident]
    incidents_left_out: NotRequired[int]
    findings: list[Finding]
    standstill: Standstill | None
    processes: list[Process]
    gpus: list[Gpu]
    findings_together: FindingsTogether | None
    steps: Steps
    critical_path: CriticalPath
    kinds: list[KindRow]
    modules: list[ModuleRow]
    modules_left_out: NotRequired[int]
    graphs: list[GraphRow]
    graphs_left_out: NotRequired[int]
    compiled_kernels: list[CompiledKernel]
    compiled_kernels_left_out: NotRequired[int]
    efficiency: Efficiency
    kernels: list[KernelRow]
    profiles: list[Profile]
    lines: list[LineRow]
    lines_left_out: NotRequired[int]
    gaps: list[Gap]
    gaps_left_out: NotRequired[int]
    copies: list[CopyRow]
    copies_left_out: NotRequired[int]
    collectives: list[CollectiveRow]
    collectives_left_out: NotRequired[int]
    calls: list[CallRow]
    calls_left_out: NotRequired[int]
    launch_latency: Latency
    ranges: list[RangeRow]
    ranges_left_out: NotRequired[int]
    operators: list[RangeRow]
    operators_left_out: NotRequired[int]
    libraries: list[LibraryRow]
    libraries_left_out: NotRequired[int]
    memory: Memory
    quality: Quality


class SummaryStepKind(TypedDict):
    name: str
    count: int
    median_ns: int


class SummarySteps(TypedDict):
    count: int
    median_ns: int
    gpu_median_ns: int
    gpu_max_ns: int
    untraced_ns: int | None
    certain: bool
    kinds: list[SummaryStepKind]


class SummaryKernel(TypedDict):
    short_name: str
    count: int
    total_ns: int


class SummaryLine(Line):
    count: int
    gpu_ns: int


class SummaryEfficiency(TypedDict):
    flops_per_second: float | None
    mfu: float | None
    matrix_covered: float
    of_roof: float | None


class SummaryProfile(TypedDict):
    short_name: str
    verdict: str
    advice: str


class SummaryQuality(TypedDict):
    complete: bool
    dropped: int
    estimated: bool
    notices: list[str]


class Summary(TypedDict):
    """`gputap report --summary`"""

    schema: int
    duration_ns: int
    gpu_count: int
    kernel_count: int
    finding_count: int
    findings: list[Finding]
    split: Split | None
    steps: SummarySteps | None
    kinds: list[KindRow]
    efficiency: SummaryEfficiency
    kernels: list[SummaryKernel]
    lines: list[SummaryLine]
    profiles: list[SummaryProfile]
    quality: SummaryQuality


class Change(TypedDict):
    name: str
    a_ns: int
    b_ns: int
    noise_ns: int
    change: float | None
    significant: bool


class CountedChange(Change):
    a_count: float
    b_count: float
    matched_by: str | None


class ValueChange(TypedDict):
    name: str
    a: float
    b: float
    noise: float
    change: float | None
    significant: bool


class ChangedFindings(TypedDict):
    came: list[Finding]
    went: list[Finding]


class Setting(TypedDict):
    name: str
    a: str
    b: str


class Diff(TypedDict):
    """`gputap diff --json`"""

    schema: int
    verdict: Literal["slower", "faster", "unproven", "changed", "unchanged"]
    changed: bool
    unit: str
    a_steps: int
    b_steps: int
    times: list[Change]
    step_kinds: list[Change]
    outside_steps: list[Change]
    split: list[Change]
    efficiency: list[ValueChange]
    kinds: list[CountedChange]
    modules: list[CountedChange]
    operators: list[CountedChange]
    kernels: list[CountedChange]
    lines: list[CountedChange]
    counters: list[ValueChange]
    profiles: list[ValueChange]
    memory: list[ValueChange]
    memory_holders: list[ValueChange]
    findings: ChangedFindings
    settings: list[Setting]
    notes: list[str]


class AppliedChange(TypedDict):
    match: str
    speedup: float | None
    matched_as: str
    count: float
    step_ns: int


class WhatIf(TypedDict):
    """`gputap whatif --json`"""

    schema: int
    unit: Literal["step", "span"]
    before_ns: int
    after_ns: int
    after_at_most_ns: int
    before_mean_ns: int
    after_mean_ns: int
    gain_share: float
    changes: list[AppliedChange]
    path_before: Path
    path_after: Path
    replay: Replay


class RecordedFile(TypedDict):
    path: str
    bytes: int
    kernel_count: int


class RecordedProcess(TypedDict):
    pid: int
    recorded: bool
    error: NotRequired[str]
    fix: NotRequired[str]
    inner_pid: NotRequired[int]
    rank: NotRequired[int | None]
    release: NotRequired[str]
    dropped: NotRequired[int]
    longest_pause_ns: NotRequired[int]
    entered: NotRequired[bool]
    why_outside: NotRequired[str]


class Recording(TypedDict):
    """`gputap record --json`"""

    schema: int
    files: list[RecordedFile]
    processes: list[RecordedProcess]
    probes: list[dict[str, object]]
