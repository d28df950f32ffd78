import { defineConfig } from "vite";

export default defineConfig({
  server: {
    host: "127.0.0.1",
    proxy: { "/api": { target: "https://staging.socks.example", changeOrigin: true } },
  },
});
