// <plotly-chart> draws the figure that it holds as JSON, in the page's colours. See projects/charts.py.

let loading;

/** plotly.js is several megabytes, so only pages with a chart load it. */
function loadPlotly(src) {
  loading ??= new Promise((resolve, reject) => {
    // The policy forbids the style sheets that plotly.js adds as it loads. This marker turns off its own,
    // and the one for maps, which has no switch, is dropped.
    const marker = Object.assign(document.createElement("meta"), { id: "plotly.js-style-global" });
    marker.className = "no-inline-styles";
    document.head.appendChild = (node) => node;
    const script = Object.assign(document.createElement("script"), { src, onerror: reject });
    script.onload = () => {
      delete document.head.appendChild;
      resolve(window.Plotly);
    };
    document.head.append(marker, script);
  });
  return loading;
}

/** "var(--good)" as plotly.js reads colours; "var(--good)/20" is the same at 20% opacity. */
function resolveColour(text) {
  const [, variable, opacity = 100] = /^(var\(--[\w-]+\))(?:\/(\d+))?$/.exec(text) ?? [];
  if (!variable) return text;
  const probe = document.body.appendChild(document.createElement("i"));
  probe.style.color = variable;
  const channels = getComputedStyle(probe).color.match(/[\d.]+/g).slice(0, 3);
  probe.remove();
  return `rgba(${channels}, ${opacity / 100})`;
}

class PlotlyChart extends HTMLElement {
  draw = async () => {
    const plotly = await loadPlotly(this.dataset.library);
    const { data, layout } = JSON.parse(this.querySelector("script").textContent, (_, value) =>
      typeof value === "string" ? resolveColour(value) : value,
    );
    if (!this.isConnected) return;
    await plotly.react(this.querySelector("div"), data, layout, { displayModeBar: false, responsive: true, showTips: false });
    this.dataset.drawn = "";
  };

  /** For morph.js, which must leave what plotly.js drew alone. */
  becomeLike(fresh) {
    const [own, theirs] = [this, fresh].map((chart) => chart.querySelector("script"));
    for (const name of ["class", "aria-label"]) this.setAttribute(name, fresh.getAttribute(name));
    if (own.textContent === theirs.textContent) return;
    own.textContent = theirs.textContent;
    this.draw();
  }

  connectedCallback() {
    document.addEventListener("themechange", this.draw);
    this.draw();
  }

  disconnectedCallback() {
    document.removeEventListener("themechange", this.draw);
    window.Plotly?.purge(this.querySelector("div"));
  }
}

customElements.define("plotly-chart", PlotlyChart);
