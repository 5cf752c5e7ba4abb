import { Component, type ReactNode } from 'react';
import { toFailure } from '../../../src/define/json/failure.js';

type State = { readonly message?: string };

/** A run from a file may hold anything. What can't be drawn says so, and leaves the rest of the page standing. */
export class Boundary extends Component<{ children: ReactNode }, State> {
  override state: State = {};

  static getDerivedStateFromError(thrown: unknown): State {
    return { message: toFailure(thrown).message };
  }

  override render(): ReactNode {
    if (this.state.message === undefined) return this.props.children;
    return (
      <div className="notice" role="alert">
        <div>
          <h1>This can't be shown</h1>
          <p className="callout" data-tone="fault">
            {this.state.message}
          </p>
          <button type="button" onClick={() => this.setState({ message: undefined })}>
            Try again
          </button>
        </div>
      </div>
    );
  }
}
