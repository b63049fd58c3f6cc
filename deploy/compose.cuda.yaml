# docker compose -f deploy/compose.yaml -f deploy/compose.cuda.yaml up -d --build
services:
  airlint:
    build: {target: cuda}
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]
