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

// watch runs work after each pause, and at once when the reader comes back to the tab.
export function watch(ms, signal, work) {
  sleep(ms, signal).then(() => repeat(ms, signal, work));
  document.addEventListener('visibilitychange', () => document.hidden || work(), { signal });
}

// singly returns work that does nothing while an earlier call of it is under way, as after a double click.
export function singly(work) {
  let busy = false;
  return async (...args) => {
    if (busy) return;
    busy = true;
    try {
      await work(...args);
    } finally {
      busy = false;
    }
  };
}
