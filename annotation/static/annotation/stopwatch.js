/** Seconds spent on an item, leaving out the time that the tab was hidden. */
export class Stopwatch {
  constructor() {
    this.restart();
    document.addEventListener("visibilitychange", () => {
      if (document.hidden) this.banked += performance.now() - this.since;
      this.since = performance.now();
    });
  }

  restart(seconds = 0) {
    this.banked = seconds * 1000;
    this.since = performance.now();
  }

  get seconds() {
    return Math.round(this.banked + performance.now() - this.since) / 1000;
  }
}
