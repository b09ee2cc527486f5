/** Stands in for the API on a manager's preview: the same item every time, and nothing sent anywhere. */
export function pretend(task) {
  return {
    get: async () => ({ results: [] }),
    post: async (path) => (path === "next" ? task : { next: task }),
  };
}
