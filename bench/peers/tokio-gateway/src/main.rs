//! The program of examples/gateway, on Tokio. It takes the same arguments and gives the same replies.

use std::io::{Error, Result, Write};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Builder;
use tokio::signal::unix::{signal, SignalKind};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

const LONGEST_LINE: u64 = 1024;
const LONGEST_KEY: usize = 200;
const LARGEST_VALUE: usize = 1 << 20;

struct Link {
    stream: BufReader<TcpStream>,
    line: Vec<u8>,
}

impl Link {
    fn new(stream: TcpStream) -> Result<Self> {
        stream.set_nodelay(true)?;
        Ok(Self { stream: BufReader::new(stream), line: Vec::new() })
    }

    /// The next line, without its end.
    async fn read_line(&mut self) -> Result<&[u8]> {
        self.line.clear();
        (&mut self.stream).take(LONGEST_LINE).read_until(b'\n', &mut self.line).await?;
        self.line.strip_suffix(b"\r\n").ok_or_else(|| Error::other("an unfinished line"))
    }
}

fn number_after<T: std::str::FromStr>(prefix: &str, line: &[u8]) -> Result<T> {
    let text = String::from_utf8_lossy(line);
    let number = text.strip_prefix(prefix).and_then(|digits| digits.parse().ok());
    number.ok_or_else(|| Error::other(text))
}

/// A server, and the connections to it that no request is using. A call that fails or is dropped
/// drops its connection too.
struct Backend {
    address: String,
    idle: Mutex<Vec<Link>>,
}

impl Backend {
    async fn send(&self, request: &[u8]) -> Result<Link> {
        let idle = self.idle.lock().unwrap().pop();
        let mut link = match idle {
            Some(link) => link,
            None => Link::new(TcpStream::connect(&self.address).await?)?,
        };
        link.stream.write_all(request).await?;
        Ok(link)
    }

    async fn get(&self, request: &[u8]) -> Result<Vec<u8>> {
        let mut link = self.send(request).await?;
        let mut value = Vec::new();
        let status = link.read_line().await?;
        if status != b"EN" {
            let size: usize = number_after("VA ", status)?;
            if size > LARGEST_VALUE {
                return Err(Error::other("a value is too large"));
            }
            value.resize(size + 2, 0);
            link.stream.read_exact(&mut value).await?;
            value.truncate(size);
        }
        self.idle.lock().unwrap().push(link);
        Ok(value)
    }

    async fn count_view(&self, key: &[u8]) -> Result<i64> {
        let head = format!("*2\r\n$4\r\nINCR\r\n${}\r\nviews:", key.len() + 6);
        let mut link = self.send(&[head.as_bytes(), key, b"\r\n"].concat()).await?;
        let count = number_after(":", link.read_line().await?)?;
        self.idle.lock().unwrap().push(link);
        Ok(count)
    }
}

struct Gateway {
    redis: Backend,
    caches: [Backend; 3],
    timeout: Duration,
    hedge_delay: Duration,
}

impl Gateway {
    async fn get_part(&self, key: &[u8], part: u8) -> Result<Vec<u8>> {
        let request = [b"mg ", key, &[b':', b'0' + part], b" v\r\n"].concat();
        let first = self.caches[usize::from(part)].get(&request);
        let second = self.caches[usize::from(part + 1) % 3].get(&request);
        tokio::pin!(first, second);
        match timeout(self.hedge_delay, &mut first).await {
            Ok(Ok(value)) => Ok(value),
            Ok(Err(_)) => second.await,
            Err(_) => tokio::select! {
                result = &mut first => if result.is_ok() { result } else { second.await },
                result = &mut second => if result.is_ok() { result } else { first.await },
            },
        }
    }

    /// The four requests are futures of the client's own task, which is cheaper than spawning.
    async fn append_answer(&self, key: &[u8], reply: &mut Vec<u8>) -> Result<()> {
        let part = |index| self.get_part(key, index);
        let all = async { tokio::try_join!(self.redis.count_view(key), part(0), part(1), part(2)) };
        let (views, a, b, c) = timeout(self.timeout, all).await??;
        reply.extend_from_slice(b"VALUE ");
        reply.extend_from_slice(key);
        write!(reply, " {views} {}\r\n", a.len() + b.len() + c.len())?;
        for bytes in [&a[..], &b, &c, b"\r\nEND\r\n"] {
            reply.extend_from_slice(bytes);
        }
        Ok(())
    }

    /// Draining ends only the wait for the next request.
    async fn serve(&self, stream: TcpStream, mut draining: watch::Receiver<()>) -> Result<()> {
        let mut client = Link::new(stream)?;
        let mut reply = Vec::new();
        let drained = draining.changed();
        tokio::pin!(drained);
        loop {
            let line = tokio::select! {
                biased;
                line = client.read_line() => line?,
                _ = &mut drained => return Ok(()),
            };
            reply.clear();
            let key = line.strip_prefix(b"get ").unwrap_or_default();
            if key.is_empty() || key.len() > LONGEST_KEY || key.iter().any(|&byte| byte <= b' ') {
                reply.extend_from_slice(b"ERROR\r\n");
            } else if let Err(error) = self.append_answer(key, &mut reply).await {
                write!(reply, "SERVER_ERROR {error}\r\n")?;
            }
            timeout(Duration::from_secs(5), client.stream.write_all(&reply)).await??;
        }
    }
}

async fn listen_until_signalled(gateway: Arc<Gateway>, address: String) -> Result<()> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let listener = TcpListener::bind(address).await?;
    println!("{}", listener.local_addr()?.port());
    let (drain, _) = watch::channel(());
    loop {
        let accepted = tokio::select! {
            accepted = listener.accept() => accepted,
            _ = terminate.recv() => break,
            _ = interrupt.recv() => break,
        };
        if let Ok((stream, _)) = accepted {
            let (gateway, draining) = (gateway.clone(), drain.subscribe());
            tokio::spawn(async move { gateway.serve(stream, draining).await });
        } else {
            // Out of descriptors, until a client leaves.
            sleep(Duration::from_millis(100)).await;
        }
    }
    drop(listener);
    drain.send_replace(());
    drain.closed().await;
    Ok(())
}

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().collect();
    if !(6..=8).contains(&arguments.len()) {
        let usage = "give LISTEN REDIS MEMCACHED MEMCACHED MEMCACHED [DEADLINE_MS [HEDGE_MS]]";
        return Err(Error::other(usage));
    }
    let backend = |at: usize| Backend { address: arguments[at].clone(), idle: Mutex::default() };
    let time = |at: usize, unset| {
        let milliseconds = arguments.get(at).map_or(Ok(unset), |text| text.parse());
        milliseconds.map(Duration::from_millis).map_err(Error::other)
    };
    let gateway = Gateway {
        redis: backend(2),
        caches: [3, 4, 5].map(backend),
        timeout: time(6, 100)?,
        hedge_delay: time(7, 5)?,
    };
    // On one CPU, the scheduler for a single thread is the cheaper one.
    let mut builder = match std::thread::available_parallelism()?.get() {
        1 => Builder::new_current_thread(),
        _ => Builder::new_multi_thread(),
    };
    let runtime = builder.enable_all().build()?;
    runtime.block_on(listen_until_signalled(Arc::new(gateway), arguments[1].clone()))
}
