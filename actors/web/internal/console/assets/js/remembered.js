// Values that outlast a reload, where the browser allows it.

/** Returns a value in "sessionStorage" or "localStorage". Consoles under different prefixes keep theirs apart. */
export function remembered(name, storage) {
  const key = `leat:${location.pathname}:${name}`;
  return {
    get() {
      try {
        return JSON.parse(window[storage].getItem(key));
      } catch {
        return null;
      }
    },
    set(value) {
      try {
        if (value === null) window[storage].removeItem(key);
        else window[storage].setItem(key, JSON.stringify(value));
      } catch {
        // Storage is forbidden or full. The page works without it.
      }
    },
  };
}
