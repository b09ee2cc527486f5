// A classic script in <head>, so that the chosen theme applies before the first paint.
(() => {
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)");
  const announce = () => document.dispatchEvent(new Event("themechange"));

  root.dataset.theme = localStorage.getItem("theme") ?? "auto";
  system.addEventListener("change", announce);

  document.addEventListener("click", (event) => {
    if (!event.target.closest("[data-theme-switch]")) return;
    const usual = system.matches ? "dark" : "light";
    const other = system.matches ? "light" : "dark";
    // Switching back to the system's theme follows the system again.
    root.dataset.theme = [usual, "auto"].includes(root.dataset.theme) ? other : "auto";
    localStorage.setItem("theme", root.dataset.theme);
    announce();
  });
})();
