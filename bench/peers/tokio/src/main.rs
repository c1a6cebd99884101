//! weft-peer-tokio: Tokio tasks as a peer. ../../README.md defines the cases.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use tokio::runtime::{Builder, Runtime};
use tokio::sync::Notify;
use tokio::task::yield_now;

const USAGE: &str =
    "usage: weft-peer-tokio create|notify|yield|null-yield|fan-out|chain CPU_A CPU_B MILLISECONDS";
/// Between two samples of a latency; enough for the other side to be waiting again.
const PAUSE: Duration = Duration::from_micros(20);
/// Unfinished children at which the creator yields; they fit in a worker's own run queue.
const BACKLOG: u64 = 128;
const CHAINS_PER_CORE: usize = 3;

#[derive(Clone, Copy)]
struct Run {
    cpus: [usize; 2],
    duration: Duration,
}

/// Has a cache line to itself.
#[derive(Default)]
#[repr(align(128))]
struct Word(AtomicU64);

/// Carries the time at which a task ran to a thread that spins for it.
struct Stamp {
    epoch: Instant,
    nanoseconds: Word,
}

impl Stamp {
    fn new() -> &'static Self {
        leak(Self { epoch: Instant::now(), nanoseconds: Word::default() })
    }

    fn now(&self) -> u64 {
        self.epoch.elapsed().as_nanos() as u64
    }

    fn set(&self) {
        self.nanoseconds.0.store(self.now(), Ordering::Release);
    }

    /// The median time from calling `trigger` to the `set` that it causes.
    fn median_latency(&self, duration: Duration, trigger: impl Fn()) -> f64 {
        let mut samples = Vec::new();
        let begin = Instant::now();
        while begin.elapsed() < duration {
            spin_for(PAUSE);
            let start = self.now();
            trigger();
            while self.nanoseconds.0.load(Ordering::Acquire) == 0 {}
            samples.push(self.nanoseconds.0.swap(0, Ordering::Relaxed) - start);
        }
        samples.sort_unstable();
        samples[samples.len() / 2] as f64
    }
}

fn leak<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}

fn fail(message: &str) -> ! {
    eprintln!("weft-peer-tokio: {message}");
    std::process::exit(2)
}

fn pin_to(cpu: usize) {
    // SAFETY: all zeros is the empty set, and the size passed is that of the set.
    let result = unsafe {
        let mut set: libc::cpu_set_t = std::mem::zeroed();
        libc::CPU_SET(cpu, &mut set);
        libc::sched_setaffinity(0, std::mem::size_of_val(&set), &set)
    };
    if result != 0 {
        fail("cannot use the CPUs");
    }
}

fn spin_for(duration: Duration) {
    let start = Instant::now();
    while start.elapsed() < duration {}
}

fn start(builder: &mut Builder) -> &'static Runtime {
    leak(builder.build().unwrap_or_else(|error| fail(&error.to_string())))
}

async fn yield_forever() {
    loop {
        yield_now().await;
    }
}

/// One worker on core B that never sleeps, driven from the caller on core A. A task that a worker
/// spawns or wakes would wait for that same worker.
fn remote_worker(run: Run) -> &'static Runtime {
    let runtime = start(
        Builder::new_multi_thread()
            .worker_threads(1)
            .global_queue_interval(1)
            .on_thread_start(move || pin_to(run.cpus[1])),
    );
    runtime.spawn(yield_forever());
    runtime
}

fn worker_per_core(run: Run) -> &'static Runtime {
    let started = AtomicUsize::new(0);
    let pin = move || pin_to(run.cpus[started.fetch_add(1, Ordering::Relaxed) % 2]);
    start(Builder::new_multi_thread().worker_threads(2).on_thread_start(pin))
}

fn create(run: Run) -> f64 {
    let (runtime, started) = (remote_worker(run), Stamp::new());
    started.median_latency(run.duration, || drop(runtime.spawn(async move { started.set() })))
}

fn notify(run: Run) -> f64 {
    let (condition, woken) = (leak(Notify::new()), Stamp::new());
    remote_worker(run).spawn(async move {
        loop {
            condition.notified().await;
            woken.set();
        }
    });
    woken.median_latency(run.duration, || condition.notify_one())
}

fn yield_between(run: Run, tasks: u32) -> f64 {
    const CALLS_PER_CLOCK_READ: u32 = 256;
    let runtime = start(&mut Builder::new_current_thread());
    if tasks == 2 {
        runtime.spawn(yield_forever());
    }
    let measure = runtime.spawn(async move {
        let (start, mut yields) = (Instant::now(), 0.0);
        while start.elapsed() < run.duration {
            for _ in 0..CALLS_PER_CLOCK_READ {
                yield_now().await;
            }
            yields += f64::from(CALLS_PER_CLOCK_READ * tasks);
        }
        start.elapsed().as_nanos() as f64 / yields
    });
    runtime.block_on(measure).expect("the task neither panics nor is cancelled")
}

fn millions_per_second(completed: &[Word], run: Run) -> f64 {
    let total = || completed.iter().map(|count| count.0.load(Ordering::Relaxed)).sum::<u64>();
    let (start, before) = (Instant::now(), total());
    std::thread::sleep(run.duration);
    (total() - before) as f64 / start.elapsed().as_secs_f64() / 1e6
}

fn fan_out(run: Run) -> f64 {
    let completed = leak([Word::default()]);
    let count = &completed[0].0;
    worker_per_core(run).spawn(async move {
        let mut created = 0;
        loop {
            let limit = count.load(Ordering::Relaxed) + BACKLOG;
            for _ in created..limit {
                tokio::spawn(async move {
                    spin_for(Duration::from_micros(1));
                    count.fetch_add(1, Ordering::Relaxed);
                });
            }
            created = limit;
            yield_now().await;
        }
    });
    millions_per_second(completed, run)
}

fn extend_chain(count: &'static Word) {
    tokio::spawn(async move {
        extend_chain(count);
        count.0.fetch_add(1, Ordering::Relaxed);
    });
}

fn chain(run: Run) -> f64 {
    let completed = leak(<[Word; 2 * CHAINS_PER_CORE]>::default());
    let _context = worker_per_core(run).enter();
    completed.iter().for_each(extend_chain);
    millions_per_second(completed, run)
}

fn parse(text: &str, range: std::ops::Range<usize>) -> usize {
    text.parse().ok().filter(|value| range.contains(value)).unwrap_or_else(|| fail(USAGE))
}

fn main() {
    let words: Vec<String> = std::env::args().skip(1).collect();
    let [case, cpu_a, cpu_b, milliseconds] = words.as_slice() else { fail(USAGE) };
    let run = Run {
        cpus: [cpu_a, cpu_b].map(|cpu| parse(cpu, 0..libc::CPU_SETSIZE as usize)),
        duration: Duration::from_millis(parse(milliseconds, 1..600_001) as u64),
    };
    if run.cpus[0] == run.cpus[1] {
        fail("give two different CPUs");
    }
    pin_to(run.cpus[0]);
    let figure = match case.as_str() {
        "create" => create(run),
        "notify" => notify(run),
        "yield" => yield_between(run, 2),
        "null-yield" => yield_between(run, 1),
        "fan-out" => fan_out(run),
        "chain" => chain(run),
        _ => fail(USAGE),
    };
    println!("{figure:.4}");
}
