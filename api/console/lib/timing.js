// Waiting that ends when a page is left.

export function sleep(ms, signal) {
  return new Promise(resolve => {
    const wake = () => {
      clearTimeout(timer);
      signal.removeEventListener('abort', wake);
      resolve();
    };
    const timer = setTimeout(wake, ms);
    signal.addEventListener('abort', wake);
  });
}

// repeat runs work now and after each pause, but not while the tab is hidden.
export async function repeat(ms, signal, work) {
  while (!signal.aborted) {
    if (!document.hidden) await work();
    await sleep(ms, signal);
  }
}

// latest returns a function that gives a fresh signal, and aborts the one that it gave before.
export function latest(signal) {
  let controller;
  return () => {
    controller?.abort();
    controller = new AbortController();
    return AbortSignal.any([signal, controller.signal]);
  };
}
