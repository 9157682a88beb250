// Browser storage that falls back on memory where it is forbidden or full.

function forgiving(name) {
  const memory = new Map();
  return {
    get(key) {
      if (memory.has(key)) return memory.get(key);
      try {
        return JSON.parse(window[name].getItem(`cepd.${key}`));
      } catch {
        return null;
      }
    },
    set(key, value) {
      memory.set(key, value);
      try {
        if (value == null) window[name].removeItem(`cepd.${key}`);
        else window[name].setItem(`cepd.${key}`, JSON.stringify(value));
      } catch { /* the value lasts until the page is reloaded */ }
    },
  };
}

export const tabStorage = forgiving('sessionStorage');
export const browserStorage = forgiving('localStorage');
