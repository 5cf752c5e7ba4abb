export * as otel from '@opentelemetry/api';
