// `vigil setup` writes the real values in place of this file. Config in files.go says what they mean.
export const config = { link: ["vigil-hook", "--mod"], offline: ["vigil", "mod-offline"], managed: false };
