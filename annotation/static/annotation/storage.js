/** What one person keeps in this browser for one project: drafts, unsent answers and preferences. */
export class Shelf {
  constructor(prefix, storage = localStorage) {
    this.prefix = `potato:${prefix}:`;
    this.storage = storage;
  }

  get(name) {
    return JSON.parse(this.storage.getItem(this.prefix + name));
  }

  /** False when the browser's storage is full. */
  set(name, value) {
    try {
      this.storage.setItem(this.prefix + name, JSON.stringify(value));
      return true;
    } catch {
      return false;
    }
  }

  remove(name) {
    this.storage.removeItem(this.prefix + name);
  }

  all(kind) {
    const keys = Object.keys(this.storage).filter((key) => key.startsWith(`${this.prefix}${kind}:`));
    return keys.map((key) => JSON.parse(this.storage.getItem(key)));
  }
}
