// Markdown becomes elements, never a string of HTML. So markup in it stays text, and nothing in it is fetched.
import { Lexer, type MarkedToken, type Token, type Tokens } from 'marked';
import type { ComponentChild, VNode } from 'preact';
import { useMemo } from 'preact/hooks';

/** The lexer is slower than linear on some texts. */
const MAX_CHARACTERS = 50_000;

const draw = (tokens: Token[]): ComponentChild[] => tokens.map((token) => drawToken(token as MarkedToken));

function drawToken(token: MarkedToken): ComponentChild {
  switch (token.type) {
    case 'paragraph':
      return <p>{draw(token.tokens)}</p>;
    case 'heading':
      return token.depth < 3 ? <h3>{draw(token.tokens)}</h3> : <h4>{draw(token.tokens)}</h4>;
    case 'blockquote':
      return <blockquote>{draw(token.tokens)}</blockquote>;
    case 'list':
      return drawList(token);
    case 'table':
      return drawTable(token);
    case 'code':
      return <pre>{token.text}</pre>;
    case 'codespan':
      return <code>{token.text}</code>;
    case 'strong':
      return <strong>{draw(token.tokens)}</strong>;
    case 'em':
      return <em>{draw(token.tokens)}</em>;
    case 'del':
      return <del>{draw(token.tokens)}</del>;
    case 'link':
      return drawLink(token, draw(token.tokens));
    case 'image':
      return drawLink(token, `[image: ${token.text || token.href}]`);
    case 'checkbox':
      return token.checked ? '☑ ' : '☐ ';
    case 'br':
      return <br />;
    case 'hr':
      return <hr />;
    case 'text':
      return token.tokens ? draw(token.tokens) : token.text;
    case 'escape':
      return token.text;
    case 'html':
      return token.block ? <p class="plain">{token.raw.trimEnd()}</p> : token.raw;
    case 'space':
    case 'def':
      return null;
    default:
      return token.raw;
  }
}

function drawLink({ href, raw }: Tokens.Link | Tokens.Image, words: ComponentChild): ComponentChild {
  if (!/^https?:\/\//i.test(href)) return raw;
  return (
    <a href={href} title={href} target="_blank" rel="noopener noreferrer">
      {words}
    </a>
  );
}

function drawList({ ordered, start, items }: Tokens.List): VNode {
  const drawn = items.map(({ tokens }) => <li>{draw(tokens)}</li>);
  return ordered ? <ol start={Number(start)}>{drawn}</ol> : <ul>{drawn}</ul>;
}

function drawTable({ header, rows }: Tokens.Table): VNode {
  const drawRow = (cells: Tokens.TableCell[], Cell: 'th' | 'td'): VNode => (
    <tr>
      {cells.map(({ align, tokens }) => (
        <Cell style={{ textAlign: align }}>{draw(tokens)}</Cell>
      ))}
    </tr>
  );
  return (
    <table>
      <thead>{drawRow(header, 'th')}</thead>
      <tbody>{rows.map((cells) => drawRow(cells, 'td'))}</tbody>
    </table>
  );
}

function drawText(text: string): ComponentChild {
  try {
    if (text.length <= MAX_CHARACTERS) return draw(Lexer.lex(text, { gfm: true, breaks: true }));
  } catch {
    // Nested too deeply.
  }
  return <p class="plain">{text}</p>;
}

export function Markdown({ text }: { text: string }): VNode {
  return useMemo(() => <div class="markdown">{drawText(text)}</div>, [text]);
}
