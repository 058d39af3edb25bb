// A browser starts no worker from a file, so on pages opened from the disk the search runs in a
// hidden frame. The site builder looks for this file's name, and would load a script from a CDN
// without it.
if (location.protocol === "file:") {
  window.Worker = class {
    #frame = Object.assign(document.createElement("iframe"), { hidden: true });
    #loaded;

    constructor(url) {
      const scope = document.documentElement.appendChild(this.#frame).contentWindow;
      scope.postMessage = (data) => this.onmessage?.({ data });
      this.#loaded = new Promise((onload) => {
        const script = scope.document.createElement("script");
        scope.document.head.append(Object.assign(script, { src: url, onload }));
      }).then(() => scope);
    }

    postMessage(data) {
      this.#loaded.then((scope) => scope.onmessage({ data: structuredClone(data) }));
    }

    terminate() {
      this.#frame.remove();
    }
  };
}
