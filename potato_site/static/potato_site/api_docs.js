const page = document.getElementById("api");

SwaggerUIBundle({
  domNode: page,
  url: page.dataset.schema,
  deepLinking: true,
  docExpansion: "none", // the topics fit on one screen; their calls do not
  tagsSorter: "alpha",
  validatorUrl: null, // the default would send the document's address to another site
  requestInterceptor(request) {
    request.headers["X-CSRFToken"] = page.dataset.csrf;
    return request;
  },
});

function followTheme() {
  const root = document.documentElement;
  const { theme } = root.dataset;
  const dark = theme === "auto" ? matchMedia("(prefers-color-scheme: dark)").matches : theme === "dark";
  root.classList.toggle("dark-mode", dark);
}

followTheme();
document.addEventListener("themechange", followTheme);
