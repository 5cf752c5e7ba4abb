// As in an app that has workflows of its own.
export * from 'loopchart/temporal/workflow';
